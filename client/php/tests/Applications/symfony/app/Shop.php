<?php

declare(strict_types=1);

namespace App;

use Symfony\Component\Lock\Key;
use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\Serializer\LockKeyNormalizer;
use Symfony\Component\Semaphore\SemaphoreFactory;

final class Shop
{
    public function __construct(
        public readonly LockFactory $locks,
        public readonly LockFactory $invoicesLockFactory,
        public readonly LockFactory $combinedLockFactory,
        public readonly LockFactory $localLockFactory,
        public readonly LockFactory $literalLockFactory,
        public readonly LockFactory $replacedLockFactory,
        public readonly SemaphoreFactory $semaphores,
        public readonly SemaphoreFactory $printersSemaphoreFactory,
    ) {
    }

    public function isFree(string $name): bool
    {
        return $this->locks->createLock($name)->acquire();
    }

    /** Calls methods of a key's lock or semaphore in another process, and returns their outcomes. */
    public function elsewhere(object $key, string $format, string ...$methods): array
    {
        $encoded = $format === 'json' ? json_encode((new LockKeyNormalizer())->normalize($key)) : serialize($key);
        $printed = another(['key', base64_encode($encoded), $format, ...$methods]);
        return json_decode($printed) ?? [$printed];
    }

    public function withKey(string $encoded, string $format, string ...$methods): array
    {
        $key = $format === 'json'
            ? (new LockKeyNormalizer())->denormalize(json_decode(base64_decode($encoded), true), Key::class)
            : unserialize(base64_decode($encoded));
        $held = $key instanceof Key
            ? $this->locks->createLockFromKey($key, 30, false)
            : $this->semaphores->createSemaphoreFromKey($key, 30, false);
        return array_map(static fn (string $method) => outcome($held->$method(...)), $methods);
    }
}

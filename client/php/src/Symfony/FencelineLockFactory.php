<?php

declare(strict_types=1);

namespace Fenceline\Symfony;

use Symfony\Component\Lock\Key;
use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\SharedLockInterface;

/**
 * A LockFactory that saves FencelineStore a call. It changes nothing for other stores.
 *
 * Symfony tells a store a lock's TTL only after it has acquired the lock. This tells it beforehand.
 */
final class FencelineLockFactory extends LockFactory
{
    /** @var ?\WeakMap<Key, float> */
    private static ?\WeakMap $ttls = null;

    public function createLockFromKey(Key $key, ?float $ttl = 300.0, bool $autoRelease = true): SharedLockInterface
    {
        self::$ttls ??= new \WeakMap();
        // If locks with different TTLs share a key, a store cannot know which of them calls it.
        self::$ttls[$key] = (self::$ttls[$key] ?? (float) $ttl) === (float) $ttl ? (float) $ttl : 0.0;
        return parent::createLockFromKey($key, $ttl, $autoRelease);
    }

    /** @internal Zero if it isn't known. */
    public static function ttlOf(Key $key): float
    {
        return self::$ttls[$key] ?? 0.0;
    }
}

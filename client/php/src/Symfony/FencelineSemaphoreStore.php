<?php

declare(strict_types=1);

namespace Fenceline\Symfony;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockBusyException;
use Fenceline\Exception\LockException;
use Fenceline\Internal\FrameworkInput;
use Fenceline\Internal\PortableLease;
use Fenceline\Internal\Prefixes;
use Fenceline\LockClient;
use Symfony\Component\Semaphore\Exception\InvalidArgumentException;
use Symfony\Component\Semaphore\Exception\SemaphoreAcquiringException;
use Symfony\Component\Semaphore\Exception\SemaphoreExpiredException;
use Symfony\Component\Semaphore\Key;
use Symfony\Component\Semaphore\PersistingStoreInterface;

/** A store for Symfony's Semaphore component. A key holds one lease for each unit of its weight. */
final class FencelineSemaphoreStore implements PersistingStoreInterface
{
    private const MAX_WEIGHT = 1_000;
    private const MAX_HOLDERS = 1_000_000;

    private readonly Prefixes $longLived;

    /**
     * @param string $prefix Put before each resource's name.
     * @param string|list<string> $longLived Prefixes of the resources that the alerts leave out.
     */
    public function __construct(
        private readonly LockClient $client = new LockClient(),
        private readonly string $prefix = '',
        string|array $longLived = [],
    ) {
        $this->longLived = new Prefixes($longLived);
    }

    public function save(Key $key, float $ttlInSecond): void
    {
        if ($key->getWeight() > self::MAX_WEIGHT) {
            throw new InvalidArgumentException('the weight must be at most ' . self::MAX_WEIGHT);
        }
        $leases = $this->leases($key);
        try {
            $this->expireIn($key, $ttlInSecond);
        } catch (SemaphoreExpiredException) {
            $leases = $this->take($key, FrameworkInput::ttlMs($ttlInSecond));
        } finally {
            self::limitLifetime($key, $leases);
        }
    }

    public function putOffExpiration(Key $key, float $ttlInSecond): void
    {
        $leases = $this->leases($key);
        try {
            $this->expireIn($key, $ttlInSecond);
        } finally {
            self::limitLifetime($key, $leases);
        }
    }

    /** It goes on after a failure, since only a release that was tried is sent again. */
    public function delete(Key $key): void
    {
        $failure = null;
        foreach ($this->leases($key) as $lease) {
            try {
                $lease->release();
            } catch (LockException $each) {
                $failure ??= $each;
            }
        }
        $failure === null ? $key->removeState(self::class) : throw $failure;
    }

    public function exists(Key $key): bool
    {
        return count(array_filter($this->leases($key), KeyState::isHeld(...))) === $key->getWeight();
    }

    private function expireIn(Key $key, float $ttlInSecond): void
    {
        if ($ttlInSecond < 0) {
            throw new InvalidArgumentException("the TTL must not be below 0 seconds, as $ttlInSecond is");
        }
        $leases = $this->leases($key) ?: throw new SemaphoreExpiredException($key, 'this key holds nothing');
        try {
            foreach ($leases as $lease) {
                $lease->expireIn(FrameworkInput::ttlMs($ttlInSecond));
            }
        } catch (LeaseLostException | LockBusyException $loss) {
            $this->delete($key);
            throw new SemaphoreExpiredException($key, $loss->getMessage());
        }
    }

    /** @return list<PortableLease> */
    private function take(Key $key, int $ttlMs): array
    {
        $limit = min($key->getLimit(), self::MAX_HOLDERS);
        $longLived = $this->longLived->cover("$key");
        $permits = new SeveralPermits($this->client, $this->name($key), $limit, $ttlMs, $longLived);
        try {
            $leases = $permits->take($key->getWeight());
        } catch (LockBusyException | LeaseLostException $failure) {
            throw new SemaphoreAcquiringException($key, $failure->getMessage());
        }
        $key->setState(self::class, array_map(KeyState::of(...), $leases));
        return $leases;
    }

    /** @param list<PortableLease> $leases */
    private static function limitLifetime(Key $key, array $leases): void
    {
        foreach ($leases as $lease) {
            $key->reduceLifetime(($lease->lastSeen()?->remainingMs() ?? 0) / 1000);
        }
    }

    /** @return array<PortableLease> */
    private function leases(Key $key): array
    {
        $states = $key->hasState(self::class) ? $key->getState(self::class) : [];
        return array_filter(array_map(fn (KeyState $state) => $state->open($this->client, $this->name($key)), $states));
    }

    private function name(Key $key): string
    {
        return FrameworkInput::name($this->prefix . $key);
    }
}

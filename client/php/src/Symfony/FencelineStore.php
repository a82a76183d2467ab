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
use Fenceline\Mode;
use Fenceline\Transactions\DeadlockCheck;
use Symfony\Component\Lock\BlockingSharedLockStoreInterface;
use Symfony\Component\Lock\BlockingStoreInterface;
use Symfony\Component\Lock\Exception\InvalidTtlException;
use Symfony\Component\Lock\Exception\LockConflictedException;
use Symfony\Component\Lock\Exception\LockStorageException;
use Symfony\Component\Lock\Key;
use Symfony\Component\Lock\Store\ExpiringStoreTrait;

/** A store for Symfony's Lock component. */
final class FencelineStore implements BlockingStoreInterface, BlockingSharedLockStoreInterface
{
    use ExpiringStoreTrait;

    private const PROMOTE_PAUSE_MS = 50;
    /** A lease that was given its TTL this recently isn't given it again. */
    private const FRESH_MS = 100;

    /** @var \WeakMap<Key, float> When each newly saved key's lease ends. Kept until Symfony sets its TTL. */
    private readonly \WeakMap $justSaved;
    private readonly Prefixes $longLived;

    /**
     * @param float $initialTtl Seconds that a lock lasts until Symfony sets its own TTL, or if it has none.
     * @param string $prefix Put before each resource's name.
     * @param string|list<string> $longLived Prefixes of the resources that the alerts leave out.
     */
    public function __construct(
        private readonly LockClient $client = new LockClient(),
        private readonly float $initialTtl = 300.0,
        private readonly string $prefix = '',
        string|array $longLived = [],
    ) {
        $this->longLived = new Prefixes($longLived);
        if (!($initialTtl > 0)) {
            throw new InvalidTtlException("initialTtl must be above 0 seconds, not $initialTtl");
        }
        $this->justSaved = new \WeakMap();
    }

    public function save(Key $key): void
    {
        $this->change($key, fn () => $this->take($key, Mode::Exclusive, 0));
    }

    public function saveRead(Key $key): void
    {
        $this->change($key, fn () => $this->take($key, Mode::Shared, 0));
    }

    public function waitAndSave(Key $key): void
    {
        $this->change($key, fn () => $this->waitAndTake($key, Mode::Exclusive));
    }

    public function waitAndSaveRead(Key $key): void
    {
        $this->change($key, fn () => $this->waitAndTake($key, Mode::Shared));
    }

    public function putOffExpiration(Key $key, float $ttl): void
    {
        // The key expires when Symfony asked, even if that is before the shortest lease does.
        $key->reduceLifetime($ttl >= 0.001 ? $ttl : 0);
        $this->checkNotExpired($key);
        $ttlMs = FrameworkInput::ttlMs($ttl);
        $hasThatTtl = abs(hrtime(true) / 1e6 + $ttlMs - ($this->justSaved[$key] ?? -INF)) < self::FRESH_MS;
        unset($this->justSaved[$key]);
        $this->change($key, function () use ($key, $ttlMs, $hasThatTtl): void {
            $lease = $this->requiredLease($key);
            if (!$hasThatTtl) {
                $lease->expireIn($ttlMs);
            }
        });
    }

    public function delete(Key $key): void
    {
        $this->translated(fn () => $this->forget($key));
    }

    public function exists(Key $key): bool
    {
        return $this->translated(fn () => ($lease = $this->lease($key)) && KeyState::isHeld($lease));
    }

    /** The fencing token of an acquired key. Promoting, demoting or shortening the lock raises it. */
    public function fencingToken(Key $key): int
    {
        return $this->translated(fn () => $this->requiredLease($key)->current()->fencingToken());
    }

    private function waitAndTake(Key $key, Mode $mode): void
    {
        $held = $this->lease($key)?->lastSeen();
        $deadlockCheck = $held === null ? null : DeadlockCheck::ofPromotion($held);
        while (true) {
            try {
                $this->take($key, $mode, FrameworkInput::MAX_WAIT_MS);
                return;
            } catch (LockBusyException) {
                // An hour has passed, or this is a reader being promoted. That cannot join the queue
                // without giving up its read lock, and so letting a writer in between.
                usleep(self::PROMOTE_PAUSE_MS * 1000);
                $deadlockCheck?->look();
            }
        }
    }

    private function take(Key $key, Mode $mode, int $waitMs): void
    {
        // The stores of a CombinedStore share a key, and this one must not take another's lease for its own.
        if ($this->lease($key)?->isElsewhereThan($this->client, $this->name($key))) {
            throw LockException::invalid('this key already holds a lock in another deployment, or with another prefix');
        }
        // A very short lease could run out before Symfony has set its TTL.
        $ttl = FencelineLockFactory::ttlOf($key);
        $ttlMs = FrameworkInput::ttlMs($ttl >= 1 ? $ttl : $this->initialTtl);
        try {
            $this->requiredLease($key)->expireIn($ttlMs, $mode);
        } catch (LeaseLostException) {
            $this->forget($key);
            $longLived = FencelineLockFactory::outlivesLock($key) || $this->longLived->cover("$key");
            $name = $this->name($key);
            $lease = PortableLease::acquire($this->client, $name, $ttlMs, $waitMs, $mode, longLived: $longLived);
            $key->setState(self::class, KeyState::of($lease));
        }
        $this->justSaved[$key] = hrtime(true) / 1e6 + $ttlMs;
    }

    /** Symfony has cleared the key's lifetime, which means "for ever". So this sets it even after a failure. */
    private function change(Key $key, \Closure $change): void
    {
        $hadLease = $this->lease($key) !== null;
        try {
            $this->translated($change);
        } finally {
            $lease = $this->lease($key);
            if ($hadLease || $lease !== null) {
                $key->reduceLifetime(($lease?->lastSeen()?->remainingMs() ?? 0) / 1000);
            }
        }
        $this->checkNotExpired($key);
    }

    private function forget(Key $key): void
    {
        $this->lease($key)?->release();
        $key->removeState(self::class);
        unset($this->justSaved[$key]);
    }

    private function requiredLease(Key $key): PortableLease
    {
        return $this->lease($key) ?? throw new LeaseLostException("this key does not hold '{$this->name($key)}'");
    }

    private function lease(Key $key): ?PortableLease
    {
        if (!$key->hasState(self::class)) {
            return null;
        }
        $key->setState(self::class, $state = KeyState::from($key->getState(self::class)));
        return $state->open($this->client, $this->name($key));
    }

    private function name(Key $key): string
    {
        return FrameworkInput::name($this->prefix . $key);
    }

    private function translated(\Closure $call): mixed
    {
        try {
            return $call();
        } catch (LockBusyException | LeaseLostException $failure) {
            throw new LockConflictedException($failure->getMessage(), $failure->getCode(), $failure);
        } catch (LockException $failure) {
            throw new LockStorageException($failure->getMessage(), $failure->getCode(), $failure);
        }
    }
}

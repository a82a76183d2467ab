<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;
use Fenceline\Mode;
use Fenceline\V1;
use Fenceline\Watchdog;

/** @internal The lease that a caller asks for, checked. Its name is checked when its LeaseCalls are made. */
final class Terms
{
    public readonly string $owner;

    public function __construct(
        public readonly string $name,
        public readonly int $ttlMs,
        public readonly Mode $mode = Mode::Exclusive,
        public readonly ?int $maxHolders = null,
        public readonly int $maxWaiters = 0,
        ?string $owner = null,
        public readonly bool $longLived = false,
        public readonly ?Watchdog $watchdog = null,
    ) {
        Limits::ttlMs($ttlMs);
        $maxHolders === null || Limits::range('maxHolders', $maxHolders, 1, Limits::MAX_HOLDERS);
        $maxWaiters === 0 || Limits::range('maxWaiters', $maxWaiters, 0, Limits::MAX_UINT32);
        if ($maxHolders !== null && $mode === Mode::Shared) {
            throw LockException::invalid('maxHolders makes a semaphore, which cannot also be Mode::Shared');
        }
        $this->owner = Limits::text('owner', $owner ?? self::thisProcess(), 0, Limits::MAX_NOTE_BYTES);
    }

    /** Returns the terms of a grant's lease, or null if the lock has no such lease or it is ending. */
    public static function of(V1\LockInfo $lock, Grant $grant): ?self
    {
        $holders = $lock->getHolders();
        $own = array_filter($holders, static fn ($holder) => $holder->getFencingToken() === $grant->fencingToken);
        if ($own !== [] && reset($own)->getEnding()) {
            return null;
        }
        // The list is cut at 1,000. A holder that isn't in it is of the same kind as those that are.
        $like = reset($own) ?: (count($holders) < $lock->getHolderCount() ? $holders[0] ?? null : null);
        return $like === null ? null : new self(
            $lock->getName(),
            min(max($grant->ttlMs, Limits::MIN_TTL_MS), Limits::MAX_TTL_MS),
            $like->getMode() === V1\Mode::MODE_SHARED ? Mode::Shared : Mode::Exclusive,
            $like->getMode() === V1\Mode::MODE_SEMAPHORE ? $like->getMaxHolders() : null,
            owner: $own === [] ? null : $like->getOwner(),
        );
    }

    public static function thisProcess(): string
    {
        return gethostname() . ':' . getmypid();
    }

    /** A copy with the given values changed. A mode turns a semaphore into a lock, and a time stays exact. */
    public function with(?Mode $mode, ?int $ttlMs): self
    {
        return new self(
            $this->name,
            $ttlMs ?? $this->ttlMs,
            $mode ?? $this->mode,
            $mode === null ? $this->maxHolders : null,
            owner: $this->owner,
            longLived: $this->longLived,
            watchdog: $ttlMs === null ? $this->watchdog : null,
        );
    }

    /** @return array<string, mixed> Its fields of an AcquireRequest. */
    public function request(): array
    {
        $request = ['name' => $this->name, 'longTtlMs' => $this->ttlMs, 'owner' => $this->owner];
        if ($this->maxWaiters !== 0) {
            $request['maxWaiters'] = $this->maxWaiters;
        }
        if ($this->longLived) {
            $request['longLived'] = true;
        }
        return $request + match (true) {
            $this->maxHolders !== null => ['mode' => 'MODE_SEMAPHORE', 'maxHolders' => $this->maxHolders],
            $this->mode === Mode::Shared => ['mode' => 'MODE_SHARED'],
            default => [],
        };
    }
}

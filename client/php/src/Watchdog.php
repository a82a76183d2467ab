<?php

declare(strict_types=1);

namespace Fenceline;

use Fenceline\Internal\Limits;

/** How a gateway renews the lease of withLock() or withLocks() while the work runs. */
final class Watchdog
{
    /**
     * @param int $ttlMs The lease's length: for how long the lock stays taken if this process is killed.
     * @param int $graceMs A gateway that stops renews once for this long, since blocked work can't move to another.
     *     If this process is killed after that, the lock stays taken for up to this long.
     * @param int $maxHoldMs The renewals stop if the work doesn't call the client for this long, since a child
     *     process can keep a dead parent's connection open.
     */
    public function __construct(
        public readonly int $ttlMs = LockClient::TTL_MS,
        public readonly int $graceMs = 600_000,
        public readonly int $maxHoldMs = 3_600_000,
    ) {
        Limits::range('ttlMs', $ttlMs, Limits::MIN_TTL_MS, Limits::MAX_HOLD_MS);
        Limits::range('graceMs', $graceMs, 0, Limits::MAX_HOLD_MS);
        Limits::range('maxHoldMs', $maxHoldMs, 1, Limits::MAX_HOLD_MS);
    }
}

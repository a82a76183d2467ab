<?php

declare(strict_types=1);

namespace Fenceline\Transactions;

use Fenceline\Exception\LockBusyException;
use Fenceline\Exception\LockException;
use Fenceline\Internal\Clock;
use Fenceline\Internal\LeaseCalls;
use Fenceline\Internal\Terms;
use Fenceline\Lease;
use Fenceline\Status;

/** @internal A lease that was released inside a transaction, and stays until that has ended. */
final class KeptLease
{
    private const PAUSE_MS = 50;

    private readonly float $cooldownEndsAtMs;

    /**
     * @param ?Lease $lease Null if it was released by its lease token alone.
     * @param list<Transaction> $keepers
     * @param bool $wasTakenHere Whether this process acquired it.
     */
    public function __construct(
        public readonly LeaseCalls $calls,
        public ?Lease $lease,
        int $cooldownMs,
        private readonly array $keepers,
        private readonly bool $wasTakenHere,
    ) {
        $this->cooldownEndsAtMs = Clock::nowMs() + $cooldownMs;
    }

    public function isKeptForCaller(): bool
    {
        return ($this->lease?->isOpen() ?? true)
            && array_filter($this->keepers, static fn (Transaction $each) => !$each->coversCaller()) === [];
    }

    /**
     * Swaps it for a lease with the new terms. A swap can't queue, so this polls while other readers are in the way.
     *
     * @param ?\Closure(): void $meanwhile
     * @throws LockBusyException
     */
    public function retake(LeaseCalls $calls, Terms $terms, int $waitMs, ?\Closure $meanwhile): Lease
    {
        if (!$this->wasTakenHere) {
            // A swap keeps the lease token, with which the process that took the lock could still free it.
            throw new LockException(
                "this transaction has released another process's lease on '$terms->name', and keeps it until it ends:"
                    . ' take that lock after the commit',
                Status::FailedPrecondition,
            );
        }
        $waitEndsAtMs = Clock::nowMs() + $waitMs;
        while (true) {
            try {
                if (Clock::msUntil($this->cooldownEndsAtMs) > 0) {
                    throw new LockBusyException("'$terms->name' is cooling down");
                }
                $this->lease->retake($calls, $terms);
                return $this->lease;
            } catch (LockBusyException $busy) {
                $leftMs = Clock::msUntil($waitEndsAtMs) ?: throw $busy;
            }
            usleep(min($leftMs, self::PAUSE_MS) * 1000);
            $meanwhile?->__invoke();
        }
    }

    public function release(): void
    {
        $cooldownMs = Clock::msUntil($this->cooldownEndsAtMs);
        if ($this->lease === null) {
            $this->calls->release($cooldownMs);
        } else {
            $this->lease->ignoresTransactions = true;
            $this->lease->release($cooldownMs);
        }
    }
}

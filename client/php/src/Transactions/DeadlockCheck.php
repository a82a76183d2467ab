<?php

declare(strict_types=1);

namespace Fenceline\Transactions;

use Fenceline\Exception\DeadlockException;
use Fenceline\Exception\LockException;
use Fenceline\Internal\Channel;
use Fenceline\Internal\Clock;
use Fenceline\Internal\LeaseCalls;
use Fenceline\Lease;
use Fenceline\Safeguard;
use Fenceline\V1;

/**
 * @internal Ends one wait if it looks like part of a deadlock. Nobody sees the whole cycle. The signs are a holder
 * that stays, and somebody who waits for us. Waits in the names' order form no cycle, so those go on.
 */
final class DeadlockCheck
{
    private const STALL_MS = 2_000;
    /** For a cycle that could only close through something unseen, such as a row's lock. */
    private const LONG_STALL_MS = 30_000;

    private readonly float $sinceMs;
    private float $nextLookAtMs;

    private function __construct(
        private readonly Scope $scope,
        private readonly Channel $channel,
        private readonly string $name,
        private readonly ?Lease $promoted = null,
    ) {
        $this->sinceMs = Clock::nowMs();
        $this->nextLookAtMs = $this->sinceMs + self::STALL_MS / 2;
    }

    /** Adds the check to what a wait does meanwhile, inside a transaction. */
    public static function during(LeaseCalls $calls, ?\Closure $meanwhile): ?\Closure
    {
        if (!$calls->has(Safeguard::DeadlockCheck)) {
            return $meanwhile;
        }
        $check = new self(Scope::current(), $calls->channel, $calls->name);
        return static function () use ($check, $meanwhile): void {
            $meanwhile?->__invoke();
            $check->look();
        };
    }

    /** For a reader that waits for the others to leave. Null outside a transaction. */
    public static function ofPromotion(Lease $lease): ?self
    {
        return $lease->calls()->has(Safeguard::DeadlockCheck) && Scope::current()->transactions() !== []
            ? new self(Scope::current(), $lease->channel(), $lease->calls()->name, $lease)
            : null;
    }

    /** @throws DeadlockException */
    public function look(): void
    {
        if (Clock::nowMs() < $this->nextLookAtMs) {
            return;
        }
        try {
            $cycle = $this->cycle(Clock::nowMs() - $this->sinceMs);
        } catch (LockException) {
            $cycle = null; // The wait itself reports an outage.
        }
        // At random, so that two callers in one cycle rarely both give up.
        $this->nextLookAtMs = Clock::nowMs() + random_int(self::STALL_MS / 8, self::STALL_MS / 2);
        if ($cycle !== null) {
            $this->scope->doom($deadlock = new DeadlockException($this->name, $cycle));
            throw $deadlock;
        }
    }

    private function cycle(float $waitedMs): ?string
    {
        $suspects = $this->heldOutOfOrder();
        $holders = $suspects === [] ? [] : $this->inspect($this->name)->getHolders();
        // A lease that is ending waits for nobody.
        $stalledMs = min(array_map(static fn ($each) => $each->getEnding() ? 0 : $each->getHeldMs(), $holders) ?: [0]);
        if ($stalledMs < self::STALL_MS) {
            return null;
        }
        $own = ($this->promoted ?? $this->scope->kept->find($this->channel, $this->name)?->lease)?->fencingToken();
        // The oldest reader waits longer than the others, so that one of them goes on.
        $isOldest = $holders[0]->getFencingToken() === $own;
        if ($own !== null && count($holders) > 1 && $waitedMs >= ($isOldest ? 3 : 1) * self::STALL_MS) {
            return 'this transaction keeps it as a reader, and so may another writer. Take the write lock first';
        }
        foreach ($suspects as $held) {
            $isOther = $held !== $this->name;
            if (
                ($isOther && min($stalledMs, $waitedMs) >= self::LONG_STALL_MS)
                || $this->inspect($held)->getWaiters() > ($isOther ? 0 : 1)
            ) {
                return "this transaction keeps '$held', which the holder may be waiting for."
                    . ' Take all the locks at once, or in the order of their names';
            }
        }
        return null;
    }

    /** @return array<string> */
    private function heldOutOfOrder(): array
    {
        $guards = array_filter($this->scope->guards->all(), static fn (Guard $each) => $each->holds());
        $held = [
            ...array_map(static fn (Guard $each) => $each->lease->calls(), $guards),
            ...array_column($this->scope->kept->all(), 'calls'),
        ];
        $isSuspect = fn (LeaseCalls $each) => $each->channel->deployment === $this->channel->deployment
            && strcmp($each->name, $this->name) >= 0;
        return array_unique(array_column(array_filter($held, $isSuspect), 'name'));
    }

    private function inspect(string $name): V1\LockInfo
    {
        return new V1\LockInfo($this->channel->call('Inspect', ['name' => $name])['lock']);
    }
}

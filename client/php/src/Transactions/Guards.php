<?php

declare(strict_types=1);

namespace Fenceline\Transactions;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Internal\LeaseCalls;
use Fenceline\Internal\Terms;
use Fenceline\Lease;
use Fenceline\Mode;
use Fenceline\Safeguard;

/** @internal The commit guard: the leases that this request or job has taken, and that are not yet free. */
final class Guards
{
    /** One lost lease stops every commit, so a script that lets many run out needn't remember them all. */
    private const LOST_TO_KEEP = 64;

    /** @var array<string, array<string, Guard>> By name, and then by the lease token's id. */
    private array $byName = [];
    private int $pruneAt = 2 * self::LOST_TO_KEEP;

    public function __construct(private readonly Scope $scope)
    {
    }

    /** A new lease takes the place of a lost one on the same lock, but only for the transactions that begin later. */
    public function granted(Lease $lease, Terms $terms): void
    {
        $isSoleHolder = $terms->mode === Mode::Exclusive && $terms->maxHolders === null;
        foreach ($isSoleHolder ? $this->byName[$terms->name] ?? [] : [] as $id => $earlier) {
            $isSameLock = $earlier->lease->channel()->deployment === $lease->channel()->deployment;
            $earlier->isLost = $earlier->isLost
                || ($isSameLock && $id !== $lease->calls()->id() && !$earlier->lease->isHandedOn);
        }
        $this->dropLost($lease->calls()->name);
        if (!$terms->longLived || $this->find($lease->calls()) !== null) {
            $this->add($lease, isCallback: false);
        }
    }

    public function add(Lease $lease, bool $isCallback): void
    {
        if ($lease->calls()->has(Safeguard::CommitGuard)) {
            $this->prune();
            $guard = $this->byName[$lease->calls()->name][$lease->calls()->id()] ??= new Guard($lease);
            [$guard->lease, $guard->isCallback] = [$lease, $isCallback];
        }
    }

    public function find(LeaseCalls $calls): ?Guard
    {
        return $this->byName[$calls->name][$calls->id()] ?? null;
    }

    /** @param bool $wasLost Then the transactions that are open must not commit. */
    public function drop(LeaseCalls $calls, bool $wasLost = false): void
    {
        if ($wasLost && $guard = $this->find($calls)) {
            $this->scope->doom($guard->loss());
        }
        unset($this->byName[$calls->name][$calls->id()]);
        if (empty($this->byName[$calls->name])) {
            unset($this->byName[$calls->name]);
        }
    }

    public function dropLost(string $name): void
    {
        foreach ($this->byName[$name] ?? [] as $guard) {
            if ($guard->holds()) {
                return; // The oldest come first. Going on would make a thousand permits cost a million steps.
            }
            if (!$guard->isCallback && Scope::covers($guard->coroutine)) {
                $this->drop($guard->lease->calls(), wasLost: true);
            }
        }
    }

    /** Its lock object has gone. If it is lost or handed on, later transactions don't run under it. */
    public function letGo(Lease $lease): void
    {
        $guard = $this->find($lease->calls());
        if ($guard?->lease === $lease && ($lease->isHandedOn || !$guard->holds())) {
            $this->drop($lease->calls(), wasLost: !$guard->holds());
        }
    }

    public function dropAllButCallbacksAndKept(): void
    {
        foreach ($this->all() as $guard) {
            if (!$guard->isCallback && !$this->scope->kept->has($guard->lease->calls())) {
                $this->drop($guard->lease->calls());
            }
        }
    }

    /** @return list<Guard> The caller's. */
    public function all(): array
    {
        $guards = array_merge(...array_map(array_values(...), array_values($this->byName)));
        return array_values(array_filter($guards, static fn (Guard $each) => Scope::covers($each->coroutine)));
    }

    public function findLoss(): ?LeaseLostException
    {
        $guards = $this->all();
        // The clock comes last, since asking takes time.
        array_map(static fn (Guard $each) => $each->ask(), $guards);
        return (array_values(array_filter($guards, static fn (Guard $each) => !$each->holds()))[0] ?? null)?->loss();
    }

    private function prune(): void
    {
        if (count($this->byName) >= $this->pruneAt) {
            $lost = array_filter($this->all(), static fn (Guard $each) => !$each->holds() && !$each->isCallback);
            foreach (array_slice($lost, 0, -self::LOST_TO_KEEP) as $guard) {
                $this->drop($guard->lease->calls(), wasLost: true);
            }
            $this->pruneAt = 2 * max(self::LOST_TO_KEEP, count($this->byName));
        }
    }
}

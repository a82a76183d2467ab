<?php

declare(strict_types=1);

namespace Fenceline\Transactions;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Internal\Channel;
use Fenceline\Internal\LeaseCalls;
use Fenceline\Internal\OwnLeases;
use Fenceline\Internal\Shutdown;
use Fenceline\Internal\Terms;
use Fenceline\Lease;

/** @internal Makes locks outlast transactions. The next holder of a lock that is freed earlier would read old rows. */
final class KeptLeases
{
    /** @var array<string, array<string, KeptLease>> By name, and then by the lease token's id. */
    private array $byName = [];

    public function __construct(private readonly Scope $scope)
    {
    }

    /** @param ?Lease $lease One that no caller refers to. */
    public function keep(LeaseCalls $calls, ?Lease $lease, int $cooldownMs): void
    {
        $guard = $this->scope->guards->find($calls);
        $keepers = $this->scope->transactions();
        if ($guard !== null) {
            [$guard->lease, $guard->isCallback] = [$lease ??= $guard->lease->heir(), false];
            if (in_array(OwnLeases::MAIN, array_column($keepers, 'coroutine'), true)) {
                $guard->coroutine = OwnLeases::MAIN; // A fiber may have taken it, but won't make the commit.
            }
        }
        $kept = new KeptLease($calls, $lease, $cooldownMs, $keepers, $guard !== null || $lease?->isResumed === false);
        $this->byName[$calls->name][$calls->id()] = $kept;
        $this->scope->postpone(function () use ($calls, $kept): void {
            if (($this->byName[$calls->name][$calls->id()] ?? null) === $kept) {
                $this->forget($calls);
                $this->scope->guards->drop($calls);
                $kept->release();
            }
        });
    }

    /** Does what LockClient::release() says. */
    public function releaseByToken(LeaseCalls $calls): bool
    {
        if (!$this->scope->keeps($calls)) {
            try {
                return $isHeld = $calls->release();
            } finally {
                $this->dropGuard($calls, $isHeld ?? true);
            }
        }
        if ($this->has($calls)) {
            return false;
        }
        $this->keep($calls, null, 0);
        if (!$isHeld = $calls->inspect()->getHeldByToken()) {
            $this->forget($calls);
            $this->dropGuard($calls, wasHeld: false);
        }
        return $isHeld;
    }

    public function has(LeaseCalls $calls): bool
    {
        return isset($this->byName[$calls->name][$calls->id()]);
    }

    /** One that the caller may take again. */
    public function find(Channel $channel, string $name): ?KeptLease
    {
        $this->scope->settle();
        foreach ($this->byName[$name] ?? [] as $kept) {
            if ($kept->calls->channel->deployment === $channel->deployment && $kept->isKeptForCaller()) {
                return $kept;
            }
        }
        return null;
    }

    /** Returns null if the caller's transactions keep no such lease, or if it is lost. */
    public function retake(LeaseCalls $calls, Terms $terms, int $waitMs, ?\Closure $meanwhile): ?Lease
    {
        $kept = $this->find($calls->channel, $calls->name);
        try {
            $lease = $kept?->retake($calls, $terms, $waitMs, $meanwhile);
        } catch (LeaseLostException) {
            $this->scope->guards->drop($kept->calls, wasLost: true);
            $lease = null;
        }
        if ($lease !== null) {
            Shutdown::watch($lease);
            OwnLeases::add($lease);
        }
        $this->forget($calls); // Its release would end the new lease, if that has the same lease token.
        $kept === null || $this->forget($kept->calls);
        return $lease;
    }

    /** @return list<KeptLease> The caller's. */
    public function all(): array
    {
        $kept = array_merge(...array_map(array_values(...), array_values($this->byName)));
        return array_values(array_filter($kept, static fn (KeptLease $each) => $each->isKeptForCaller()));
    }

    private function dropGuard(LeaseCalls $calls, bool $wasHeld): void
    {
        $own = $this->scope->guards->find($calls)?->lease;
        $this->scope->guards->drop($calls, wasLost: !$wasHeld && !($own?->isHandedOn && $own->isOpen()));
    }

    private function forget(LeaseCalls $calls): void
    {
        if (isset($this->byName[$calls->name])) {
            unset($this->byName[$calls->name][$calls->id()]);
            if ($this->byName[$calls->name] === []) {
                unset($this->byName[$calls->name]);
            }
        }
    }
}

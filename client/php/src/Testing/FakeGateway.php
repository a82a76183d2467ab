<?php

declare(strict_types=1);

namespace Fenceline\Testing;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockBusyException;
use Fenceline\Exception\LockException;
use Fenceline\Internal\Clock;
use Fenceline\Internal\Limits;
use Fenceline\Status;

/**
 * @internal The contract's calls, in memory. Requests and answers are arrays, as in JSON.
 *
 * It has no queue: while a test waits, nothing else in it can release, so only a lease that runs out ends a wait.
 */
final class FakeGateway
{
    /** @var array<string, array<string, FakeLease>> By name, and then by lease token. */
    private array $locks = [];
    private int $lastFencingToken = 0;

    /** Returns null if the caller is to wait. */
    public function acquire(#[\SensitiveParameter] array $request, float $waitEndsAtMs): ?FakeLease
    {
        ['name' => $name, 'leaseToken' => $token, 'replaces' => $replaces] = $request;
        Limits::text('lease_token', $token, 16, 128);
        // From the clock, as a gateway's are, so that rows which an earlier test has fenced accept it.
        $wanted = new FakeLease($request, max($this->lastFencingToken + 1, (int) (microtime(true) * 1e6)));
        $others = $this->leases($name);
        $own = $replaces === 0 ? $others[$token] ?? null : $this->lease($request, $replaces);
        unset($others[$token]);
        if ($own !== null && $replaces === 0) {
            if ($own->isEnding || [$own->mode, $own->maxHolders] !== [$wanted->mode, $wanted->maxHolders]) {
                throw new LockException('lease_token has a lease of another kind', Status::FailedPrecondition);
            }
            $own->extend($request['longTtlMs']);
            return $own;
        }
        if (self::admits($wanted, $others)) {
            $this->lastFencingToken = $wanted->fencingToken;
            $this->locks[$name] = $others + [$token => $wanted];
            return $wanted;
        }
        return self::admits($wanted, array_filter($others, static fn ($other) => !$other->endsBy($waitEndsAtMs)))
            ? null
            : throw new LockBusyException("'$name' is held by " . reset($others)->request['owner']);
    }

    /** @throws LeaseLostException */
    public function lease(#[\SensitiveParameter] array $request, ?int $fencingToken = null): FakeLease
    {
        $lease = $this->own($request);
        return $lease?->isEnding === false && $lease->fencingToken === ($fencingToken ?? $lease->fencingToken)
            ? $lease
            : throw new LeaseLostException("the lease on '$request[name]' has ended");
    }

    public function renew(#[\SensitiveParameter] array $request): array
    {
        $lease = $this->lease($request);
        $lease->extend($request['longTtlMs']);
        return $lease->grant(Clock::nowMs());
    }

    public function release(#[\SensitiveParameter] array $request): array
    {
        $lease = $this->own($request);
        $released = $lease?->isCoolingDown === false;
        if ($released) {
            $lease->end($request['cooldownMs']);
        }
        return ['released' => $released];
    }

    public function inspect(#[\SensitiveParameter] array $request): array
    {
        $isHeld = $this->own($request)?->isCoolingDown === false;
        return ['lock' => $this->info($request['name']), 'heldByToken' => $isHeld];
    }

    public function listLocks(array $request): array
    {
        $isListed = fn (string $name) => str_starts_with($name, $request['prefix']) && $this->leases($name) !== [];
        $names = array_filter(array_map(strval(...), array_keys($this->locks)), $isListed);
        sort($names, SORT_STRING);
        return ['locks' => array_map($this->info(...), $names), 'nextPageToken' => ''];
    }

    public function forceRelease(array $request): array
    {
        $lease = array_column($this->leases($request['name']), null, 'fencingToken')[$request['fencingToken']] ?? null;
        $request['immediate'] ? $lease?->end() : $lease?->revoke();
        return ['released' => $lease !== null];
    }

    /** @param array<FakeLease> $others */
    private static function admits(FakeLease $wanted, array $others): bool
    {
        $all = [$wanted, ...array_values($others)];
        $limitOf = static fn (FakeLease $lease) => match ($lease->mode) {
            'MODE_SHARED' => INF,
            'MODE_SEMAPHORE' => $lease->maxHolders,
            default => 1,
        };
        return count($all) <= min(array_map($limitOf, $all));
    }

    private function own(#[\SensitiveParameter] array $request): ?FakeLease
    {
        return $this->leases($request['name'])[$request['leaseToken'] ?? ''] ?? null;
    }

    /** @return array<string, FakeLease> */
    private function leases(string $name): array
    {
        return array_filter($this->locks[$name] ?? [], static fn ($lease) => $lease->endsAtMs() > Clock::nowMs());
    }

    private function info(string $name): array
    {
        $holders = array_map(static fn ($lease) => $lease->holder(), array_values($this->leases($name)));
        return ['name' => $name, 'holders' => $holders, 'holderCount' => count($holders)]
            + ['waiters' => 0, 'queue' => [], 'oldestWaitMs' => 0];
    }
}

<?php

declare(strict_types=1);

namespace Fenceline;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockException;
use Fenceline\Exception\UnavailableException;
use Fenceline\Internal\Clock;
use Fenceline\Internal\LeaseCalls;
use Fenceline\Internal\Limits;
use Fenceline\Internal\Terms;

/**
 * Leases on several locks. The group is lost as soon as any of them is.
 *
 * @final Tests may mock it.
 */
class LeaseGroup
{
    /** A new group may have this much less time than its last lease, so that one with no wait needs no renewal. */
    private const MAX_LAG_MS = 250;

    /** @var list<Lease> */
    private array $leases = [];

    private function __construct()
    {
    }

    /**
     * @internal Use LockClient.
     * @param array<string> $names
     * @param \Closure(string): Terms $termsOf
     * @param \Closure(string): LeaseCalls $callsOf
     */
    public static function acquire(array $names, \Closure $termsOf, int $waitMs, \Closure $callsOf): self
    {
        $isText = static fn (mixed $name) => is_string($name) && Limits::name($name) === $name;
        if ($names === [] || array_filter($names, $isText) !== $names) {
            throw LockException::invalid('names must be a list of at least one string');
        }
        $waitEndsAtMs = Clock::nowMs() + Limits::range('waitMs', $waitMs, 0, Limits::MAX_WAIT_MS);
        $names = array_unique($names, SORT_STRING);
        sort($names, SORT_STRING); // By bytes, which clients in every language can agree on.
        $first = $termsOf($names[0]);
        if ($first->watchdog !== null && count($names) > Limits::MAX_WATCHED_NAMES) {
            throw LockException::invalid('give ttlMs for more than ' . Limits::MAX_WATCHED_NAMES . ' names');
        }
        $group = new self();
        $keepAlive = fn () => $group->renewBelow(intdiv($first->ttlMs, 2));
        try {
            foreach ($names as $name) {
                $leftMs = Clock::msUntil($waitEndsAtMs);
                $group->leases[] = Lease::acquire($callsOf($name), $termsOf($name), $leftMs, $keepAlive);
                $keepAlive();
            }
            // The first leases have run while it waited for the others.
            $group->renewBelow(end($group->leases)->remainingMs() - min(intdiv($first->ttlMs, 20), self::MAX_LAG_MS));
            foreach ($group->leases as $lease) {
                $lease->remainingMs() > 0 || throw $lease->calls()->loss("the lease on '{$lease->name()}' has ended");
            }
            return $group;
        } catch (\Throwable $failure) {
            try {
                array_map(static fn (Lease $lease) => $lease->markUnused(), $group->leases);
                $group->release();
            } finally {
                throw $failure; // It matters more than a failed release, which is sent again.
            }
        }
    }

    /** @return list<Lease> One for each distinct name, in the order in which they were taken. */
    public function leases(): array
    {
        return $this->leases;
    }

    public function get(string $name): Lease
    {
        foreach ($this->leases as $lease) {
            if ($lease->name() === $name) {
                return $lease;
            }
        }
        throw LockException::invalid("'$name' is not among the names that were acquired");
    }

    /** The time left of the lease that ends first. */
    public function remainingMs(): int
    {
        return min(array_map(static fn (Lease $lease) => $lease->remainingMs(), $this->leases));
    }

    /** Renews each lease, as Lease::renew() does. */
    public function renew(?int $ttlMs = null): void
    {
        foreach ($this->leases as $lease) {
            $lease->renew($ttlMs);
        }
    }

    /**
     * Releases each lease, as Lease::release() does, even if one of them throws.
     *
     * @return bool Whether all of them held until now.
     */
    public function release(int $cooldownMs = 0): bool
    {
        [$held, $failure] = [true, null];
        foreach ($this->leases as $lease) {
            try {
                $held = $lease->release($cooldownMs) && $held;
            } catch (LockException $each) {
                $failure ??= $each;
            }
        }
        return $failure === null ? $held : throw $failure;
    }

    /**
     * @internal Runs $work inside Lease::guard() of each lease, starting at position $from.
     * @template T
     * @param callable(self): T $work
     * @return T
     */
    public function guard(callable $work, int $from = 0): mixed
    {
        return $from === count($this->leases)
            ? $work($this)
            : $this->leases[$from]->guard(fn () => $this->guard($work, $from + 1));
    }

    /** @throws LeaseLostException */
    private function renewBelow(int $remainingMs): void
    {
        foreach ($this->leases as $lease) {
            try {
                if ($lease->remainingMs() < $remainingMs) {
                    $lease->renew();
                }
            } catch (UnavailableException) {
                return; // It is tried again, for as long as it holds.
            }
        }
    }
}

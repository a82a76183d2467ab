<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockBusyException;
use Fenceline\Lease;
use Fenceline\LockClient;
use Fenceline\Mode;

/**
 * @internal A lease as the frameworks treat a lock. Any process that has its lease token may extend,
 * shorten or end it, so only the gateway knows its state. This process's clock doesn't.
 */
final class PortableLease
{
    private readonly int $pid;
    private ?Lease $lease = null;
    /** Whether another process may know the lease token. */
    private bool $passed = true;
    private bool $released = false;
    /** A revoked lease keeps others out until its deadline, but its holder must stop once it knows. */
    private bool $lost = false;

    /** @param int $fencingToken The last one known for this lease. A swap may have raised it since. */
    public function __construct(
        private readonly LockClient $client,
        private readonly string $name,
        private readonly \SensitiveParameterValue $leaseToken,
        private readonly int $fencingToken,
    ) {
        $this->pid = (int) getmypid();
    }

    /**
     * Like any lease, it is released when the script ends, unless it is detached.
     *
     * @param ?string $leaseToken One that no other acquisition has had. Default: a random one.
     * @throws LockBusyException
     */
    public static function acquire(
        LockClient $client,
        string $name,
        int $ttlMs,
        int $waitMs = 0,
        Mode $mode = Mode::Exclusive,
        ?int $maxHolders = null,
        ?string $owner = null,
        #[\SensitiveParameter] ?string $leaseToken = null,
        bool $longLived = false,
        int $maxWaiters = 0,
    ): self {
        $lease = $client
            ->acquire($name, $ttlMs, $waitMs, $mode, $maxHolders, $maxWaiters, $owner, $leaseToken, $longLived);
        $lease->isPortable = true;
        $portable = new self($client, $name, $lease->calls()->leaseToken, $lease->fencingToken());
        $portable->lease = $lease;
        $portable->passed = false;
        return $portable;
    }

    /** Notes that another process may change the lease from now on, and returns its lease token. */
    public function pass(): \SensitiveParameterValue
    {
        $this->passed = true;
        return $this->leaseToken;
    }

    /** What this process knows of the lease, with no call made. */
    public function lastSeen(): ?Lease
    {
        return $this->released ? null : $this->lease;
    }

    public function lastFencingToken(): int
    {
        return $this->lease?->fencingToken() ?? $this->fencingToken;
    }

    /** @throws LeaseLostException */
    public function current(): Lease
    {
        if ($this->released || $this->isInherited()) {
            throw new LeaseLostException("this process does not hold '$this->name'");
        }
        if ($this->lease === null) {
            $this->lease = $this->client->resume($this->name, $this->leaseToken->getValue(), $this->fencingToken);
        } elseif ($this->passed || $this->lease->remainingMs() === 0) {
            $this->lease->reload();
        }
        return $this->lease;
    }

    /**
     * Makes it end $ttlMs from now, whether that is sooner or later than before.
     *
     * @param ?Mode $mode Promotes or demotes it too.
     * @throws LeaseLostException
     * @throws LockBusyException Other readers are in the way of a promotion.
     */
    public function expireIn(int $ttlMs, ?Mode $mode = null): void
    {
        try {
            $lease = $this->current();
            // A renewal never shortens a lease.
            if ($ttlMs < $lease->remainingMs() || ($mode !== null && $mode !== $lease->mode())) {
                $lease->swap($mode, $ttlMs);
            } else {
                $lease->renew($ttlMs);
            }
        } catch (LeaseLostException $loss) {
            $this->lost = true;
            throw $loss;
        }
    }

    public function isHeld(): bool
    {
        return !$this->released && !$this->lost && !$this->isInherited()
            && $this->client->holds($this->name, $this->leaseToken->getValue());
    }

    /** Whether the lease is held, but under another name or in another deployment. */
    public function isElsewhereThan(LockClient $client, string $name): bool
    {
        return ($client !== $this->client || $name !== $this->name)
            && $this->isHeld() && !$client->holds($name, $this->leaseToken->getValue());
    }

    /** Returns whether this call ended the lease. */
    public function release(): bool
    {
        if ($this->released || $this->isInherited()) {
            return false;
        }
        $ended = $this->lease?->remainingMs() > 0
            ? $this->lease->release()
            : $this->client->release($this->name, $this->leaseToken->getValue());
        $this->released = true;
        return $ended;
    }

    /** A forked child neither holds nor frees its parent's lease. */
    private function isInherited(): bool
    {
        return $this->pid !== getmypid();
    }
}

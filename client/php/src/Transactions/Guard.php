<?php

declare(strict_types=1);

namespace Fenceline\Transactions;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockException;
use Fenceline\Internal\Call;
use Fenceline\Internal\Limits;
use Fenceline\Internal\OwnLeases;
use Fenceline\Lease;

/** @internal A lease that must still hold when a transaction commits. */
final class Guard
{
    private const PATIENCE_MS = 1_000;

    public string $coroutine;
    public bool $isCallback = false;
    public bool $isLost = false;

    public function __construct(public Lease $lease)
    {
        $this->coroutine = OwnLeases::coroutine();
    }

    /** Only a gateway knows of a forced release. If none answers soon, this process's clock decides. */
    public function ask(): void
    {
        $calls = $this->lease->calls();
        try {
            if (!$this->lease->isOpen() && $this->lease->isPortable) {
                $this->lease->reload();
            } elseif ($this->holds() && ($this->isCallback || !$this->lease->isHandedOn)) {
                // Unlike Inspect, the shortest renewal is answered during a recovery window.
                $patienceMs = min(self::PATIENCE_MS, intdiv($this->lease->remainingMs(), 3) + 1);
                (new Call($calls->channel, 'Renew', 0, 0, $patienceMs))
                    ->run(static fn () => $calls->request(['longTtlMs' => Limits::MIN_TTL_MS]));
            }
        } catch (LockException $failure) {
            $this->isLost = $this->isLost || $failure instanceof LeaseLostException;
        }
    }

    public function holds(): bool
    {
        return !$this->isLost && $this->lease->isOpen();
    }

    public function loss(): LeaseLostException
    {
        return $this->lease->calls()->loss(
            "the lease on '{$this->lease->name()}' ended before the commit, so the transaction is rolled back"
            . ($this->isCallback ? '' : ". If this lock is meant to run out, as a throttle is, list its prefix in the"
                . " store's 'long_lived', or pass longLived: true to the LockClient"),
        );
    }
}

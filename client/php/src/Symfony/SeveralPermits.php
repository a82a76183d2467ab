<?php

declare(strict_types=1);

namespace Fenceline\Symfony;

use Fenceline\Exception\LockException;
use Fenceline\Internal\FrameworkInput;
use Fenceline\Internal\PortableLease;
use Fenceline\Lease;
use Fenceline\LockClient;
use Fenceline\Safeguard;

/**
 * @internal Takes a number of a semaphore's permits, or none. Two callers that each held a part would both fail,
 * so only the holder of the semaphore's gate collects more than one. Every client uses the same gate.
 */
final class SeveralPermits
{
    private const GATE_SUFFIX = '#gate';
    /** The gate may be taken for a moment while enough permits are free. */
    private const GATE_WAIT_MS = 1_000;
    private const GATE_TTL_MS = 10_000;

    private ?Lease $gate = null;
    /** @var list<PortableLease> */
    private array $permits = [];

    public function __construct(
        private readonly LockClient $client,
        private readonly string $name,
        private readonly int $limit,
        private readonly int $ttlMs,
        private readonly bool $longLived,
    ) {
    }

    /**
     * @return list<PortableLease>
     * @throws LockException
     */
    public function take(int $count): array
    {
        try {
            while (count($this->permits) < $count) {
                // What this transaction keeps needs no gate, whose holder may be waiting for just that.
                if ($count - count($this->permits) > 1 && $this->client->keptLeaseToken($this->name) === null) {
                    $this->gate ??= $this->takeGate();
                }
                $this->permits[] = PortableLease::acquire(
                    $this->client,
                    $this->name,
                    $this->ttlMs,
                    maxHolders: $this->limit,
                    longLived: $this->longLived,
                );
                $this->keepAlive();
            }
            return $this->permits;
        } catch (LockException $failure) {
            // The permits go first, so that the gate's next holder finds them free.
            array_map(static fn (PortableLease $permit) => self::giveBack($permit->lastSeen()), $this->permits);
            throw $failure;
        } finally {
            self::giveBack($this->gate);
        }
    }

    private function takeGate(): Lease
    {
        return $this->client->without(...Safeguard::cases())->acquire(
            FrameworkInput::name($this->name . self::GATE_SUFFIX),
            self::GATE_TTL_MS,
            self::GATE_WAIT_MS,
            longLived: $this->longLived,
        );
    }

    private function keepAlive(): void
    {
        if ($this->gate !== null && $this->gate->remainingMs() < self::GATE_TTL_MS / 2) {
            $this->gate->renew();
        }
        if (count($this->permits) > 1 && $this->permits[0]->lastSeen()->remainingMs() < $this->ttlMs / 2) {
            array_map(static fn (PortableLease $permit) => $permit->lastSeen()->renew(), $this->permits);
        }
    }

    private static function giveBack(?Lease $lease): void
    {
        try {
            $lease?->markUnused();
            $lease?->release();
        } catch (LockException) {
            return; // It is sent again later.
        }
    }
}

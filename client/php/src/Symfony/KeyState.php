<?php

declare(strict_types=1);

namespace Fenceline\Symfony;

use Fenceline\Exception\UnavailableException;
use Fenceline\Internal\PortableLease;
use Fenceline\LockClient;
use Fenceline\Transactions\Scope;

/** @internal A lease inside a Symfony key. It can pass to another process by serialize(), or as JSON. */
final class KeyState implements \JsonSerializable
{
    /** Null from when it arrives in a process until a store opens it. */
    private ?PortableLease $lease = null;
    private \SensitiveParameterValue $leaseToken;
    private int $fencingToken;
    private int $pid;

    /** If the script ends normally, Symfony's destructor decides on the release: a lock may be meant to outlive it. */
    public static function of(PortableLease $acquired): self
    {
        $state = new self();
        $state->lease = $acquired;
        $state->pid = (int) getmypid();
        $acquired->lastSeen()->detach(unlessFatal: true);
        return $state;
    }

    /** @param self|array{leaseToken: string, fencingToken: int|string} $state JSON turns it into an array. */
    public static function from(#[\SensitiveParameter] self|array $state): self
    {
        if ($state instanceof self) {
            return $state;
        }
        $restored = new self();
        $restored->__unserialize($state);
        return $restored;
    }

    /**
     * Symfony's destructor asks this, and releases only on a yes. So during an outage this process's clock answers,
     * unless another process may have ended the lease.
     */
    public static function isHeld(PortableLease $portable): bool
    {
        $lease = $portable->lastSeen();
        $isOnlyHere = $lease !== null && !$lease->isHandedOn && !$lease->isResumed;
        try {
            $isHeld = $portable->isHeld();
        } catch (UnavailableException $outage) {
            return $isOnlyHere ? $lease->remainingMs() > 0 : throw $outage;
        }
        if (!$isHeld && $isOnlyHere && $guard = Scope::current()->guards->find($lease->calls())) {
            $guard->isLost = true;
        }
        return $isHeld;
    }

    /** Symfony's destructor doesn't release a lock that was lost. Later transactions don't run under it, though. */
    public function __destruct()
    {
        if ($lease = $this->lease?->lastSeen()) {
            Scope::current()->guards->letGo($lease);
        }
    }

    /** Returns null in a forked child: to it, its parent's key holds nothing. */
    public function open(LockClient $client, string $name): ?PortableLease
    {
        if ($this->pid !== getmypid()) {
            return null;
        }
        return $this->lease ??= new PortableLease($client, $name, $this->leaseToken, $this->fencingToken);
    }

    /** @return array{leaseToken: string, fencingToken: int} */
    public function __serialize(): array
    {
        $this->lease?->lastSeen()?->detach();
        return [
            'leaseToken' => ($this->lease?->pass() ?? $this->leaseToken)->getValue(),
            'fencingToken' => $this->lease?->lastFencingToken() ?? $this->fencingToken,
        ];
    }

    /** @param array{leaseToken: string, fencingToken: int|string} $data */
    public function __unserialize(#[\SensitiveParameter] array $data): void
    {
        $this->pid = (int) getmypid();
        $this->leaseToken = new \SensitiveParameterValue($data['leaseToken']);
        $this->fencingToken = (int) $data['fencingToken'];
    }

    /** @return array{leaseToken: string, fencingToken: int} */
    public function jsonSerialize(): array
    {
        return $this->__serialize();
    }
}

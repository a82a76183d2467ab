<?php

declare(strict_types=1);

namespace Fenceline\Testing;

use Fenceline\Exception\LockException;
use Fenceline\Internal\Attempt;
use Fenceline\Internal\Clock;
use Fenceline\Internal\Endpoint;

/** @internal A call to a FakeGateway. */
final class FakeAttempt extends Attempt
{
    /** The lease that this call renews, if it is a Hold. */
    private ?FakeLease $held = null;
    private bool $hasJustRenewed = false;

    /** @param array<string, mixed> $request */
    public function __construct(
        Endpoint $endpoint,
        private readonly FakeGateway $gateway,
        private readonly string $method,
        #[\SensitiveParameter] private readonly array $request,
    ) {
        parent::__construct($endpoint);
        $this->sentAtMs = Clock::nowMs();
    }

    public function read(int $timeoutMs): ?array
    {
        try {
            $message = $this->held === null ? $this->serve($timeoutMs) : $this->renewal();
            $this->heardGateway = $this->held === null || $message !== null;
        } catch (LockException $failure) {
            $this->close();
            throw $failure;
        }
        $this->hasEnded = $message !== null && $this->held === null;
        return $message;
    }

    public function close(): void
    {
        $this->held?->stopRenewing($this);
        $this->hasEnded = true;
    }

    /** @return ?array<string, mixed> One each time that the holder looks, after which nothing is pending. */
    private function renewal(): ?array
    {
        $this->gateway->lease($this->request['acquire'], $this->held->fencingToken);
        $this->hasJustRenewed = !$this->hasJustRenewed;
        return $this->hasJustRenewed ? $this->held->grant($this->sentAtMs) : null;
    }

    /** @return ?array<string, mixed> */
    private function serve(int $timeoutMs): ?array
    {
        if ($this->method !== 'Acquire' && $this->method !== 'Hold') {
            return $this->gateway->{lcfirst($this->method)}($this->request);
        }
        $acquire = $this->request['acquire'] ?? $this->request;
        $lease = isset($this->request['fencingToken'])
            ? $this->gateway->lease($acquire, $this->request['fencingToken'])
            : $this->gateway->acquire($acquire, $this->sentAtMs + $acquire['waitMs']);
        if ($lease === null) {
            usleep(min($timeoutMs, 10) * 1000);
            return null;
        }
        $this->held = $this->method === 'Hold' ? $lease : null;
        $this->held?->keepRenewing($this, $this->request['maxHoldMs']);
        return $lease->grant($this->sentAtMs);
    }
}

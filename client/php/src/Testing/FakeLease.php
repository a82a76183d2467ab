<?php

declare(strict_types=1);

namespace Fenceline\Testing;

use Fenceline\Internal\Clock;

/** @internal A lease at a FakeGateway. */
final class FakeLease
{
    public readonly string $mode;
    public readonly int $maxHolders;
    /** Revoked, or released with a cooldown. */
    public bool $isEnding = false;
    public bool $isCoolingDown = false;

    private readonly float $grantedAtMs;
    private float $endsAtMs = 0;
    /** The Hold that renews it, and until when. */
    private ?object $renewer = null;
    private float $renewedUntilMs = 0;

    /** @param array<string, mixed> $request */
    public function __construct(
        #[\SensitiveParameter] public readonly array $request,
        public readonly int $fencingToken,
    ) {
        $this->mode = $request['mode'] ?? 'MODE_EXCLUSIVE';
        $this->maxHolders = $request['maxHolders'] ?? 0;
        $this->grantedAtMs = Clock::nowMs();
        $this->extend($request['longTtlMs']);
    }

    public function extend(int $ttlMs): void
    {
        $this->endsAtMs = max($this->endsAtMs, Clock::nowMs() + $ttlMs);
    }

    /** @param int $cooldownMs Zero ends it now. */
    public function end(int $cooldownMs = 0): void
    {
        $this->revoke();
        [$this->endsAtMs, $this->isCoolingDown] = [Clock::nowMs() + $cooldownMs, true];
    }

    public function revoke(): void
    {
        $this->stopRenewing($this->renewer);
        $this->isEnding = true;
    }

    public function keepRenewing(object $renewer, int $maxHoldMs): void
    {
        [$this->renewer, $this->renewedUntilMs] = [$renewer, Clock::nowMs() + $maxHoldMs];
    }

    public function stopRenewing(?object $renewer): void
    {
        if ($renewer === $this->renewer) {
            [$this->endsAtMs, $this->renewer] = [$this->endsAtMs(), null];
        }
    }

    public function endsAtMs(): float
    {
        $renewedAtMs = $this->renewer === null ? -INF : min(Clock::nowMs(), $this->renewedUntilMs);
        return max($this->endsAtMs, $renewedAtMs + $this->request['longTtlMs']);
    }

    /** Whether it will have run out by then, if nobody acts. */
    public function endsBy(float $momentMs): bool
    {
        return $this->endsAtMs() <= $momentMs && ($this->renewer === null || $this->renewedUntilMs <= $momentMs);
    }

    /** @return array<string, mixed> What Acquire, Renew and Hold answer. */
    public function grant(float $sentAtMs): array
    {
        $waitedMs = (int) (Clock::nowMs() - $sentAtMs);
        return ['fencingToken' => $this->fencingToken, 'longTtlMs' => $this->remainingMs(), 'waitedMs' => $waitedMs];
    }

    /** @return array<string, mixed> */
    public function holder(): array
    {
        return [
            'owner' => $this->request['owner'],
            'mode' => $this->mode,
            'fencingToken' => $this->fencingToken,
            'heldMs' => (int) (Clock::nowMs() - $this->grantedAtMs),
            'longRemainingMs' => $this->remainingMs(),
            'maxHolders' => $this->maxHolders,
            'ending' => $this->isEnding,
        ];
    }

    private function remainingMs(): int
    {
        return Clock::msUntil($this->endsAtMs());
    }
}

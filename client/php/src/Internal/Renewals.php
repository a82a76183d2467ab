<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockException;
use Fenceline\Watchdog;

/** @internal The watchdog of one lease: a Hold at a gateway, which is replaced if it fails. */
final class Renewals
{
    /** A healthy Hold leaves more than this share of the lease. */
    private const SILENT_SHARE = 0.4;
    /** A Hold is replaced after this share of maxHoldMs, since its caller has shown that it is alive. */
    private const AGED_SHARE = 0.01;
    private const MIN_PAUSE_MS = 100;

    private ?Attempt $hold = null;
    private float $safeUntilMs = -INF;
    private float $grantedAtMs;
    private float $pausedUntilMs = 0;
    private bool $isLost = false;
    private bool $isStopped = false;
    /** A signal handler or another coroutine must leave the Hold alone while it is in use. */
    private bool $isBusy = false;

    public function __construct(
        private readonly LeaseCalls $calls,
        private readonly Watchdog $watchdog,
        private readonly int $fencingToken,
    ) {
    }

    /** Follows this grant's Hold from now on. */
    public function adopt(Grant $grant): void
    {
        $this->hold?->close();
        $this->hold = $grant->hold;
        $this->calls->noteRenewal(null);
        $this->safeUntilMs = max($this->safeUntilMs, $grant->safeUntilMs);
        $this->grantedAtMs = Clock::nowMs();
    }

    /** Reads what is pending. Returns the last moment at which the lease surely holds, given one that is known. */
    public function safeUntilMs(float $knownMs): float
    {
        $this->alone($this->read(...));
        return $this->isLost ? -INF : max($knownMs, $this->safeUntilMs);
    }

    /** Moves to another gateway if the Hold has ended, or is silent or old. Returns whether it tried. */
    public function keepUp(float $knownMs, bool $evenIfPaused = false): bool
    {
        $startMs = Clock::nowMs();
        $isHealthy = $this->hold?->hasEnded === false
            && $this->safeUntilMs - $startMs > $this->watchdog->ttlMs * self::SILENT_SHARE
            && $startMs - $this->grantedAtMs < $this->watchdog->maxHoldMs * self::AGED_SHARE;
        if ($isHealthy || ($startMs < $this->pausedUntilMs && !$evenIfPaused)) {
            return false;
        }
        $byMs = function () use ($knownMs): float {
            $this->read();
            return $this->isLost ? throw $this->calls->loss('the lease has ended') : max($knownMs, $this->safeUntilMs);
        };
        try {
            $takeOver = fn () => $this->adopt($this->calls->takeOver($this->watchdog, $this->fencingToken, $byMs));
            $this->alone($takeOver);
        } catch (LockException $failure) {
            $this->failed($failure);
            // The lease still has time, and the work gets at least half of it.
            $this->pausedUntilMs = Clock::nowMs() + max(self::MIN_PAUSE_MS, Clock::nowMs() - $startMs);
        }
        return true;
    }

    /** Makes the next call go to the Hold's gateway. A release there ends the Hold, and leaves its stream for reuse. */
    public function preferGateway(): void
    {
        $this->calls->skipsHome = $this->hold?->hasEnded === false;
        if ($this->calls->skipsHome) {
            $this->calls->channel->prefer($this->hold->endpoint);
        }
    }

    /** @param bool $isReleased Then the gateway ends the call, and its stream can be used again. */
    public function stop(bool $isReleased = false): void
    {
        $this->isStopped = true;
        if (!$this->isBusy) {
            $this->isBusy = true;
            $isReleased ? $this->hold?->letEnd() : $this->hold?->close();
        }
    }

    private function read(): void
    {
        try {
            for ($hasMore = true; $hasMore && $this->hold?->hasEnded === false; $hasMore = $this->hold->heardGateway) {
                $message = $this->hold->read(0);
                if ($message !== null) {
                    $this->safeUntilMs = max($this->safeUntilMs, Grant::of($message, $this->hold)->safeUntilMs);
                }
            }
        } catch (LockException $end) {
            $this->failed($end);
        }
    }

    private function failed(LockException $failure): void
    {
        $this->isLost = $this->isLost || $failure instanceof LeaseLostException;
        $this->calls->noteRenewal($failure);
    }

    private function alone(\Closure $use): void
    {
        if ($this->isBusy || $this->isStopped) {
            return;
        }
        $this->isBusy = true;
        try {
            $use();
        } finally {
            $this->isBusy = false;
            if ($this->isStopped) {
                $this->hold?->close();
            }
        }
    }
}

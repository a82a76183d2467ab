<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;
use Fenceline\Status;
use Fenceline\V1;

/** @internal A release that failed. This process sends it again, until its lease would have ended anyway. */
final class UnsentRelease
{
    /** After a failed round, the worker gets this many times its length for its own work. */
    private const PAUSE_FACTOR = 4;

    /** @var array<string, array<string, self>> By deployment, so that any client's call sends them. */
    private static array $all = [];
    /** @var array<string, float> */
    private static array $pausedUntilMs = [];

    private readonly int $pid;
    private readonly float $askedAtMs;

    /**
     * @param int $lastRetryMs How long it may be tried when the script ends.
     * @param ?\Closure(string): ?string $tokenOf Maps a holder's owner to its lease token, if that isn't known yet.
     */
    public function __construct(
        private readonly LeaseCalls $calls,
        private readonly int $cooldownMs,
        private readonly float $leaseEndsAtMs,
        private readonly int $lastRetryMs,
        private readonly ?\Closure $tokenOf = null,
        ?float $askedAtMs = null,
    ) {
        $this->pid = (int) getmypid();
        $this->askedAtMs = $askedAtMs ?? Clock::nowMs();
    }

    /** Keeps it for later, behind the others, unless the failure will last. Returns whether it was kept. */
    public function keepAfter(LockException $failure): bool
    {
        self::forget($this->calls);
        $isTokenFixed = $this->calls->channel->endpoints[0]->tokenFile === null;
        $isRefused = in_array($failure->status, [Status::PermissionDenied, Status::Unauthenticated]);
        if ($failure->status === Status::InvalidArgument || ($isRefused && $isTokenFixed)) {
            return false;
        }
        self::$all[$this->calls->channel->deployment][$this->calls->id()] = $this;
        Channel::$hasUnsent = true;
        Shutdown::register();
        return true;
    }

    public static function forget(LeaseCalls $calls): void
    {
        if (isset(self::$all[$calls->channel->deployment])) {
            unset(self::$all[$calls->channel->deployment][$calls->id()]);
        }
    }

    /**
     * Sends those that are in the way of an acquire, with all its patience.
     *
     * @throws LockException
     */
    public static function sendBefore(LeaseCalls $acquiring, int $waitMs, ?\Closure $meanwhile): void
    {
        foreach (self::of($acquiring->channel->deployment) as $release) {
            if ($release->calls->name === $acquiring->name) {
                $release->send($acquiring->channel->retryMs, $waitMs, $meanwhile);
            }
        }
    }

    /** Tries them once, for one deployment or for all. */
    public static function sendDue(?string $deployment = null): void
    {
        foreach ($deployment === null ? array_keys(self::$all) : [$deployment] as $each) {
            $startMs = Clock::nowMs();
            if ($startMs >= (self::$pausedUntilMs[$each] ?? 0) && !self::sendAll($each, isLast: false)) {
                self::$pausedUntilMs[$each] = Clock::nowMs() + self::PAUSE_FACTOR * (Clock::nowMs() - $startMs);
            }
        }
    }

    /** @param array<string, true> $skipped The deployments that have just failed. */
    public static function sendLast(array $skipped): void
    {
        foreach (array_keys(array_diff_key(self::$all, $skipped)) as $deployment) {
            self::sendAll($deployment, isLast: true);
        }
    }

    /** Stops at the first failure, so that an outage is waited out only once. */
    private static function sendAll(string $deployment, bool $isLast): bool
    {
        $releases = self::of($deployment);
        if ($isLast) {
            usort($releases, static fn (self $one, self $other) => $other->lastRetryMs <=> $one->lastRetryMs);
        }
        try {
            foreach ($releases as $release) {
                $release->send($isLast ? $release->lastRetryMs : 0);
            }
            return true;
        } catch (LockException) {
            return false;
        }
    }

    /** @return array<string, self> */
    private static function of(string $deployment): array
    {
        $isWanted = static fn (self $each) => $each->pid === getmypid() && $each->leaseEndsAtMs > Clock::nowMs();
        return isset(self::$all[$deployment])
            ? self::$all[$deployment] = array_filter(self::$all[$deployment], $isWanted)
            : [];
    }

    /** It spares a holder that may have come since the release was asked for. */
    private function findAndRelease(#[\SensitiveParameter] \Closure $call): void
    {
        foreach ((new V1\LockInfo($call('Inspect', [])['lock']))->getHolders() as $holder) {
            $wasThere = Clock::nowMs() - $holder->getHeldMs() <= $this->askedAtMs;
            if ($wasThere && $leaseToken = ($this->tokenOf)($holder->getOwner())) {
                $call('Release', ['leaseToken' => $leaseToken, 'cooldownMs' => 0]);
            }
        }
    }

    private function send(int $retryMs, int $waitMs = 0, ?\Closure $meanwhile = null): void
    {
        $call = fn (string $method, #[\SensitiveParameter] array $fields)
            => (new Call($this->calls->channel, $method, $retryMs, $waitMs, meanwhile: $meanwhile))
                ->run(fn () => $fields + $this->calls->request([]));
        try {
            if ($this->tokenOf === null) {
                $call('Release', ['cooldownMs' => Clock::msUntil($this->askedAtMs + $this->cooldownMs)]);
            } else {
                $this->findAndRelease($call);
            }
            self::forget($this->calls);
        } catch (LockException $failure) {
            if ($this->keepAfter($failure)) {
                throw $failure;
            }
        }
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\ClientClosedException;
use Fenceline\Exception\LockException;
use Fenceline\Exception\UnavailableException;
use Fenceline\Status;

/**
 * @internal One call, sent to address after address until a gateway answers. A silent attempt stays open while the next
 * one runs. Its answer may still come, and closing it would give up its place in the queue.
 */
final class Call
{
    /** A live gateway sends a heartbeat each second. */
    public const SILENCE_MS = 2_000;

    /** A gateway holds calls back for about two seconds after Redis loses data. */
    private const ATTEMPT_MS = 5_000;
    /**
     * How soon another attempt starts if several are silent. Behind a proxy, a retry may reach the same frozen gateway,
     * so several must fit in the 3 s for which a place is kept.
     */
    private const RACE_MS = 250;
    private const QUICK_RACES = 4;
    private const MAX_OPEN = 8;
    /** How long the last attempt has to show that its gateway is running. */
    private const LAST_CHANCE_MS = 1_000;
    /** How long each gateway has to answer, if the retry time has been spent before the call. */
    private const FAIL_FAST_MS = 500;
    /** Well within the 3 s for which a stopped gateway leaves a waiter's place. */
    private const MAX_BACKOFF_MS = 250;
    /** PHP runs no signal handler during a read, so each is short. */
    private const READ_MS = 250;
    /** If a step exceeds its time limit by this much, the process was paused. */
    private const PAUSE_MS = 100;
    /** After a refusal, a token's file offers its latest token and the last one that worked. */
    private const OTHER_TOKENS = 2;

    /** Whether a gateway may have acted on an attempt without this process hearing the outcome. */
    public bool $inDoubt = false;

    /** @var array<int, Attempt> Oldest first. */
    private array $open = [];
    /** @var non-empty-list<Endpoint> In the order in which they are tried. */
    private readonly array $endpoints;
    private int $index = 0;
    private ?Endpoint $dialed = null;
    private int $attempts = 0;
    private int $attemptsSinceHeard = 0;
    private int $refusals = 0;
    /** @var array<string, UnavailableException> The last at each address. */
    private array $failures = [];
    /** Time since the start, without pauses of this process. The next four are readings of it. */
    private float $ranMs = 0;
    private float $heardAtMs = 0;
    private float $triedAtMs = 0;
    private float $dialedAtMs = 0;
    private float $dialAtMs = 0;
    /** What earlier calls have spent since a gateway last answered. */
    private float $silentBeforeMs;
    private float $lastStepMs;
    private readonly float $waitEndsAtMs;

    /**
     * @param int $patienceMs How long the first attempt may be silent.
     * @param ?\Closure(self): void $meanwhile Runs between reads, and ends the call if it throws.
     * @param int $meanwhileMs It runs at least this often.
     * @param ?string $homeOf A lock's name, if the call should go to its home first.
     */
    public function __construct(
        private readonly Channel $channel,
        private readonly string $method,
        private readonly int $retryMs,
        private readonly int $waitMs = 0,
        private readonly int $patienceMs = self::SILENCE_MS,
        private readonly ?\Closure $meanwhile = null,
        private readonly int $meanwhileMs = self::READ_MS,
        ?string $homeOf = null,
    ) {
        $endpoints = $channel->fromCurrent();
        $this->endpoints = $homeOf === null || count($endpoints) === 1
            ? $endpoints
            : Homes::rank($endpoints, $homeOf, explores: $method !== 'Release');
        $this->silentBeforeMs = $channel->silentMs();
        $this->lastStepMs = Clock::nowMs();
        $this->waitEndsAtMs = $this->lastStepMs + $waitMs;
    }

    /**
     * @param \Closure(int): array<string, mixed> $request Gets what is left of the wait.
     * @param ?\Closure(array<string, mixed>, Attempt): mixed $accept Gets an answer and its attempt, which is left
     *     open if it is a stream. It throws UnavailableException to ask again.
     */
    public function run(#[\SensitiveParameter] \Closure $request, ?\Closure $accept = null): mixed
    {
        try {
            while (true) {
                if ($this->channel->isClosed && $this->method !== 'Release') {
                    throw new ClientClosedException();
                }
                if ($this->ranMs >= $this->dialAtMs) {
                    $this->dial($request);
                }
                if ($this->open === []) {
                    $this->rest();
                }
                foreach ($this->open as $key => $connection) {
                    try {
                        $answer = $this->read($key, $connection);
                        if ($answer !== null) {
                            $this->channel->prefer($connection->endpoint);
                            count($this->endpoints) > 1 && Homes::noteAnswer($connection->endpoint);
                            $result = $accept === null ? $answer : $accept($answer, $connection);
                            unset($this->open[$key]);
                            return $result;
                        }
                    } catch (UnavailableException $failure) {
                        $connection->close();
                        unset($this->open[$key]);
                        $this->inDoubt = true;
                        $this->failed($connection->endpoint, $failure);
                    } catch (LockException $failure) {
                        count($this->endpoints) > 1 && Homes::noteAnswer($connection->endpoint);
                        $this->retryWithAnotherToken($connection->endpoint, $failure);
                    }
                }
                $this->meanwhile?->__invoke($this);
            }
        } finally {
            $this->channel->setSilentMs($this->silentBeforeMs + $this->ranMs - $this->heardAtMs);
            foreach ($this->open as $connection) {
                $this->inDoubt = true;
                $connection->close();
            }
        }
    }

    private function dial(#[\SensitiveParameter] \Closure $request): void
    {
        $failsFast = $this->silentBeforeMs > 0 && $this->spentBeforeMs() >= max($this->retryMs, 1);
        // Every address is tried, however short the retry time is.
        if ($this->attempts >= count($this->endpoints) && $this->hasTriedEnough()) {
            $this->dialAtMs = $this->dialedAtMs + ($failsFast ? self::FAIL_FAST_MS : self::LAST_CHANCE_MS);
            if ($this->open === [] || $this->ranMs >= $this->dialAtMs) {
                throw $this->unavailable();
            }
            return;
        }
        $races = count($this->open);
        $patienceMs = min($this->patienceMs, match (true) {
            $races > 0 => self::RACE_MS * 2 ** max(0, $races - self::QUICK_RACES),
            $failsFast => self::FAIL_FAST_MS,
            default => INF,
        });
        if ($races === self::MAX_OPEN) {
            $this->inDoubt = true;
            array_shift($this->open)->close();
        }
        $endpoint = $this->endpoints[$this->index++ % count($this->endpoints)];
        if ($this->dialed !== null && $this->dialed !== $endpoint) {
            Homes::noteFailure($this->dialed, $this->ranMs - $this->triedAtMs);
        }
        [$this->dialed, $this->triedAtMs] = [$endpoint, $this->ranMs];
        $this->attempts++;
        $this->attemptsSinceHeard++;
        $waitMs = $this->ranMs === 0.0 ? $this->waitMs : Clock::msUntil($this->waitEndsAtMs);
        try {
            $this->open[] = $connection = $this->channel->attempt(
                $endpoint,
                $this->method,
                $request($waitMs),
                timeoutMs: $waitMs + self::ATTEMPT_MS,
                connectMs: max($patienceMs, self::RACE_MS),
                // A renewal asks for no heartbeats: only an answer extends the lease.
                firstHeartbeatMs: $this->method === 'Renew' ? null : ($races === 0 && !$failsFast ? 1_000 : 0),
            );
            $this->dialedAtMs = $this->step($patienceMs);
            $this->dialAtMs = $connection->aliveUntilMs = $this->ranMs + $patienceMs;
        } catch (ConnectionFailure $failure) {
            $this->step($failure->unresolved ? Limits::MAX_WAIT_MS : $patienceMs);
            $this->failed($endpoint, $failure);
        }
    }

    /** @return ?array<string, mixed> The answer, once it is whole. An attempt that has ended leaves $open. */
    private function read(int $key, Attempt $connection): ?array
    {
        $longestMs = count($this->open) === 1 ? self::READ_MS : intdiv(self::READ_MS, 2 * self::MAX_OPEN);
        $readMs = (int) max(1, min($longestMs, $this->meanwhileMs, $this->dialAtMs - $this->ranMs));
        try {
            return $connection->read($readMs);
        } finally {
            $this->step($readMs);
            if ($connection->heardGateway) {
                [$this->heardAtMs, $this->attemptsSinceHeard, $this->silentBeforeMs] = [$this->ranMs, 0, 0];
            }
            if ($connection->hasEnded) {
                unset($this->open[$key]);
            } elseif ($connection->heardGateway) {
                $this->dialAtMs = $connection->aliveUntilMs = $this->ranMs + self::SILENCE_MS;
            }
        }
    }

    private function failed(Endpoint $endpoint, UnavailableException $failure): void
    {
        if ($failure instanceof ConnectionFailure && $failure->stale && $this->open === []) {
            $this->takeBackAttempt();
            return;
        }
        $this->failures[$endpoint->address] = $failure;
        $beyondFirstRound = $this->attempts - count($this->endpoints);
        $backoffMs = $beyondFirstRound < 0 ? 0 : min(self::MAX_BACKOFF_MS, 20 * 2 ** min($beyondFirstRound, 4));
        $retryAtMs = $this->ranMs + random_int(intdiv($backoffMs, 2), $backoffMs);
        // An attempt fails if another takes its place over. Start no new one while that other is alive.
        $aliveUntilMs = max([0, ...array_column($this->open, 'aliveUntilMs')]);
        $this->dialAtMs = max($retryAtMs, $aliveUntilMs);
    }

    private function retryWithAnotherToken(Endpoint $endpoint, LockException $failure): void
    {
        $mayChange = $failure->status === Status::Unauthenticated && $endpoint->tokenFile !== null;
        if (!$mayChange || ++$this->refusals > self::OTHER_TOKENS) {
            throw $failure;
        }
        $this->takeBackAttempt();
    }

    /** The next attempt goes to the same address, at once. */
    private function takeBackAttempt(): void
    {
        [$this->dialAtMs, $this->attemptsSinceHeard] = [0, max(0, $this->attemptsSinceHeard - 1)];
        $this->attempts--;
        $this->index--;
    }

    private function hasTriedEnough(): bool
    {
        $addresses = count($this->endpoints);
        $isLasting = static fn ($failure) => $failure instanceof ConnectionFailure && $failure->lasting;
        // Retries go on after the wait only if the fault began near its end.
        $limitMs = $this->attempts > self::QUICK_RACES
            ? max($this->waitMs, $this->retryMs)
            : $this->waitMs + $this->retryMs;
        $silentMs = $this->spentBeforeMs() + $this->ranMs - $this->heardAtMs;
        return count(array_filter($this->failures, $isLasting)) === $addresses || $this->ranMs >= $limitMs
            || ($this->attemptsSinceHeard >= $addresses && $silentMs >= $this->retryMs);
    }

    /** Calls share one retry time for gateways that can't be reached. Only a renewal has its own. */
    private function spentBeforeMs(): float
    {
        return $this->method === 'Renew' ? 0 : $this->silentBeforeMs;
    }

    /** What has gone wrong so far. The channel's next call starts at another address. */
    public function unavailable(): UnavailableException
    {
        $reasons = [];
        foreach (array_column($this->channel->endpoints, 'address') as $address) {
            $reasons[] = "$address: " . (($this->failures[$address] ?? null)?->getMessage() ?? 'no answer');
        }
        $this->channel->prefer($this->endpoints[$this->index % count($reasons)]);
        return new UnavailableException('no gateway could serve the call (' . implode('; ', $reasons) . ')');
    }

    private function rest(): void
    {
        $restMs = (int) ceil(max(0, $this->dialAtMs - $this->ranMs));
        usleep($restMs * 1000);
        $this->step($restMs);
    }

    /** Counts the time of a step that may take $mayTakeMs, and returns the total. */
    private function step(int $mayTakeMs): float
    {
        $nowMs = Clock::nowMs();
        $this->ranMs += min($nowMs - $this->lastStepMs, $mayTakeMs + self::PAUSE_MS);
        $this->lastStepMs = $nowMs;
        return $this->ranMs;
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\ClientClosedException;
use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockException;
use Fenceline\Exception\UnavailableException;
use Fenceline\Safeguard;
use Fenceline\Status;
use Fenceline\V1;
use Fenceline\Watchdog;

/** @internal The calls that present one lease token, each with its own rule for being sent again. */
final class LeaseCalls
{
    /** With less of its lease left, a renewal waits for nothing else. */
    private const AMPLE_MS = 15_000;

    /** Whether its Release goes to the channel's preferred gateway, and not to the name's home. */
    public bool $skipsHome = false;

    private ?Call $last = null;
    private ?string $id = null;
    private float $cooldownEndsAtMs = 0;
    /** @var ?array{Status, string} Not the exception, whose trace would keep the caller's objects alive. */
    private ?array $renewalFailure = null;

    /**
     * @param string $prefix The client's, with which $name begins.
     * @param list<Safeguard> $without
     */
    public function __construct(
        public readonly Channel $channel,
        public readonly string $name,
        public readonly \SensitiveParameterValue $leaseToken,
        public readonly string $prefix = '',
        private readonly array $without = [],
    ) {
    }

    public function has(Safeguard $safeguard): bool
    {
        return !in_array($safeguard, $this->without, true);
    }

    /** For a lease that is taken again. It must still outlast the transaction, for the work that was done before. */
    public function withTokenOf(self $kept): self
    {
        $without = array_filter($this->without, static fn (Safeguard $each) => $each !== Safeguard::OutlastTransaction);
        return new self($this->channel, $this->name, $kept->leaseToken, $this->prefix, array_values($without));
    }

    /** Whether a gateway may have acted on an attempt of the last call without this process hearing of it. */
    public function inDoubt(): bool
    {
        return $this->last?->inDoubt ?? false;
    }

    /** @param ?LockException $failure Null: a renewal has worked. */
    public function noteRenewal(?LockException $failure): void
    {
        $failure = $failure?->getPrevious() instanceof LockException ? $failure->getPrevious() : $failure;
        $this->renewalFailure = $failure === null ? null : [$failure->status, $failure->getMessage()];
    }

    /** An error for the lease's loss, with the last failure to renew it as its cause. */
    public function loss(string $message): LeaseLostException
    {
        $cause = $this->renewalFailure === null ? null : LockException::of(...$this->renewalFailure);
        return new LeaseLostException($message, $cause);
    }

    /** @param ?\Closure(): void $meanwhile Runs now and then during the wait. */
    public function acquire(Terms $terms, int $waitMs, int $replaces = 0, ?\Closure $meanwhile = null): Grant
    {
        $this->last = null;
        Channel::$hasUnsent && UnsentRelease::forget($this); // It would end the lease that this call returns.
        if ($replaces === 0) {
            $meanwhile = static function () use ($meanwhile): void {
                OwnLeases::keepRenewing();
                $meanwhile?->__invoke();
            };
            $waitMs = Channel::$hasUnsent ? $this->clearTheWay($waitMs, $meanwhile) : $waitMs;
            OwnLeases::keepRenewing();
        }
        $watchdog = $replaces === 0 ? $terms->watchdog : null;
        $method = $watchdog === null ? 'Acquire' : 'Hold';
        $this->last = new Call(
            $this->channel,
            $method,
            $this->channel->retryMs,
            $waitMs,
            meanwhile: $meanwhile,
            meanwhileMs: intdiv($terms->ttlMs, 6), // It may renew the earlier leases of a group, which are as short.
            homeOf: $this->name,
        );
        return $this->last->run(
            function (int $waitMs) use ($terms, $replaces, $watchdog): array {
                $acquire = $this->request(['waitMs' => $waitMs, 'replaces' => $replaces] + $terms->request());
                return $watchdog === null ? $acquire : self::holdRequest($acquire, $watchdog);
            },
            static function (#[\SensitiveParameter] array $answer, Attempt $attempt) use ($terms): Grant {
                $grant = Grant::of($answer, $attempt);
                // Asking again renews the lease, or queues anew if it has run out.
                return Clock::msUntil($grant->safeUntilMs) >= $terms->ttlMs / 3
                    ? $grant
                    : throw new UnavailableException("the grant arrived with too little left of its $grant->ttlMs ms");
            },
        );
    }

    /**
     * @param \Closure(int): bool $isOwn Whether a fencing token is that of the lease to renew.
     * @param float $byMs Past this moment the lease counts as lost.
     */
    public function renew(int $ttlMs, \Closure $isOwn, float $byMs = INF): Grant
    {
        Channel::$hasUnsent && UnsentRelease::forget($this);
        if ($byMs - Clock::nowMs() > self::AMPLE_MS) {
            $this->channel->catchUp();
        }
        $this->last = $this->renewal('Renew', static fn () => $byMs);
        return $this->last->run(
            fn () => $this->request(['longTtlMs' => $ttlMs]),
            static fn (array $answer, Attempt $attempt) => $isOwn((int) $answer['fencingToken'])
                ? Grant::of($answer, $attempt)
                : throw new UnavailableException('another lease with the same lease token was renewed'),
        );
    }

    /**
     * Has a gateway take over the lease's renewals.
     *
     * @param \Closure(): float $byMs Past this moment the lease counts as lost.
     */
    public function takeOver(Watchdog $watchdog, int $fencingToken, \Closure $byMs): Grant
    {
        $request = self::holdRequest($this->request(['ttlMs' => $watchdog->ttlMs]), $watchdog);
        return $this->renewal('Hold', $byMs)
            ->run(static fn () => $request + ['fencingToken' => $fencingToken], Grant::of(...));
    }

    /**
     * Returns false only if the token surely held nothing. A retry may find nothing because the first attempt worked.
     *
     * @param float $leaseEndsAtMs If it fails, it is sent again until then.
     */
    public function release(int $cooldownMs = 0, float $leaseEndsAtMs = INF): bool
    {
        // A plain release, such as withLock's, must not undo the cooldown of one that has failed.
        $cooldownMs = $cooldownMs ?: Clock::msUntil($this->cooldownEndsAtMs);
        $this->cooldownEndsAtMs = Clock::nowMs() + $cooldownMs;
        $released = $this->sendRelease($this->channel->retryMs, $cooldownMs, $leaseEndsAtMs) || $this->inDoubt();
        $this->cooldownEndsAtMs = 0;
        $this->channel->catchUp();
        return $released;
    }

    /** Releases whatever an abandoned Acquire may have left. It doesn't wait for an outage to end. */
    public function abandon(int $ttlMs): void
    {
        try {
            $this->sendRelease(0, 0, Clock::nowMs() + $ttlMs);
        } catch (LockException) {
            return; // It is sent again later.
        }
    }

    public function inspect(): V1\InspectResponse
    {
        return new V1\InspectResponse($this->channel->call('Inspect', $this->request([])));
    }

    /** The same for all calls with this name and lease token, and no secret. */
    public function id(): string
    {
        return $this->id ??= base64_encode(hash('sha256', $this->leaseToken->getValue(), true)) . $this->name;
    }

    /**
     * @param array<string, mixed> $fields
     * @return array<string, mixed>
     */
    public function request(array $fields): array
    {
        return ['name' => $this->name, 'leaseToken' => $this->leaseToken->getValue()] + $fields;
    }

    /**
     * @param array<string, mixed> $acquire
     * @return array<string, mixed>
     */
    private static function holdRequest(#[\SensitiveParameter] array $acquire, Watchdog $watchdog): array
    {
        return ['acquire' => $acquire, 'graceMs' => $watchdog->graceMs, 'maxHoldMs' => $watchdog->maxHoldMs];
    }

    /** @param \Closure(): float $byMs */
    private function renewal(string $method, \Closure $byMs): Call
    {
        $checkTime = fn (Call $call) => $byMs() > Clock::nowMs() || throw new LeaseLostException(
            "the lease on '$this->name' ran out before it could be renewed",
            $call->unavailable(),
        );
        // A third of what is left, so that other gateways can still be asked.
        $patienceMs = (int) ceil(min(Call::SILENCE_MS, max($byMs() - Clock::nowMs(), 1) / 3));
        return new Call($this->channel, $method, $this->channel->retryMs, 0, $patienceMs, $checkTime);
    }

    /** Sends the releases that failed, lest an acquire wait for this process itself. Returns the rest of the wait. */
    private function clearTheWay(int $waitMs, ?\Closure $meanwhile): int
    {
        $startMs = Clock::nowMs();
        UnsentRelease::sendBefore($this, $waitMs, function () use ($meanwhile): void {
            $this->channel->isClosed ? throw new ClientClosedException() : $meanwhile?->__invoke();
        });
        $this->channel->catchUp();
        return max(0, $waitMs - (int) (Clock::nowMs() - $startMs));
    }

    private function sendRelease(int $retryMs, int $cooldownMs, float $leaseEndsAtMs): bool
    {
        $askedAtMs = Clock::nowMs();
        Channel::$hasUnsent && UnsentRelease::forget($this);
        try {
            $this->last = new Call($this->channel, 'Release', $retryMs, homeOf: $this->skipsHome ? null : $this->name);
            return $this->last->run(fn () => $this->request(['cooldownMs' => $cooldownMs]))['released'];
        } catch (LockException $failure) {
            (new UnsentRelease($this, $cooldownMs, $leaseEndsAtMs, $retryMs, null, $askedAtMs))->keepAfter($failure);
            throw $failure;
        }
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockException;
use Fenceline\Exception\UnavailableException;
use Fenceline\V1;

/** @internal The calls that present one lease token, each with its own rule for being sent again. */
final class LeaseCalls
{
    /** A live lease is renewed at once even while Redis recovers, so a slow answer means a bad gateway. */
    private const RENEW_MS = 2_000;

    /** Whether a gateway may have acted on an attempt of the last call without this process hearing of it. */
    public bool $unheard = false;

    public function __construct(
        public readonly Channel $channel,
        public readonly string $name,
        public readonly \SensitiveParameterValue $leaseToken,
    ) {
    }

    public function acquire(Terms $terms, int $waitMs, int $replaces = 0): Grant
    {
        $waitEndsAtMs = Clock::nowMs() + $waitMs;
        return $this->retry($waitMs + $this->channel->retryMs, function (Connection $connection) use (
            $terms,
            $waitEndsAtMs,
            $replaces,
        ): Grant {
            $waitMs = Clock::msUntil($waitEndsAtMs);
            $request = $this->request(['waitMs' => $waitMs, 'replaces' => $replaces] + $terms->request());
            $answer = $connection->call('Acquire', $request, $waitMs + Connection::CALL_MS);
            $fromMs = $connection->sentAtMs + $answer['waitedMs'];
            $grant = new Grant((int) $answer['fencingToken'], $fromMs, (int) $answer['longTtlMs']);
            if (Clock::msUntil($grant->safeUntilMs) === 0) {
                throw new UnavailableException('the lease had run out when its grant arrived: ask for a longer ttlMs');
            }
            return $grant;
        });
    }

    /**
     * @param \Closure(int): bool $isOwn Whether a fencing token is that of the lease to renew.
     * @param float $byMs Past this moment the lease counts as lost.
     */
    public function renew(int $ttlMs, \Closure $isOwn, float $byMs = INF): Grant
    {
        return $this->retry($this->channel->retryMs, function (Connection $connection) use ($ttlMs, $isOwn, $byMs) {
            $leftMs = $byMs - Clock::nowMs();
            if ($leftMs < 1) {
                throw new LeaseLostException("the lease on '$this->name' ran out before it could be renewed");
            }
            // Half of what is left, so that another gateway can still be asked.
            $timeoutMs = (int) ceil(min(self::RENEW_MS, $leftMs / 2));
            $answer = $connection->call('Renew', $this->request(['longTtlMs' => $ttlMs]), $timeoutMs);
            if (!$isOwn((int) $answer['fencingToken'])) {
                throw new UnavailableException('another lease with the same lease token was renewed');
            }
            return new Grant((int) $answer['fencingToken'], $connection->sentAtMs, (int) $answer['longTtlMs']);
        });
    }

    /** False only where the token surely held nothing: a repeat finds nothing after its own first success. */
    public function release(int $cooldownMs = 0): bool
    {
        $released = $this->sendRelease($this->channel->retryMs, $cooldownMs);
        return $released || $this->unheard;
    }

    /** Ends whatever an Acquire that was given up on may have left, without waiting out an outage again. */
    public function abandon(): void
    {
        try {
            $this->sendRelease(0, 0);
        } catch (LockException) {
            return; // It ends by itself.
        }
    }

    public function inspect(): V1\InspectResponse
    {
        return new V1\InspectResponse($this->channel->call('Inspect', $this->request([])));
    }

    private function sendRelease(int $forMs, int $cooldownMs): bool
    {
        return $this->retry($forMs, function (Connection $connection) use ($cooldownMs): bool {
            return $connection->call('Release', $this->request(['cooldownMs' => $cooldownMs]))['released'];
        });
    }

    /**
     * @param array<string, mixed> $fields
     * @return array<string, mixed>
     */
    private function request(array $fields): array
    {
        return ['name' => $this->name, 'leaseToken' => $this->leaseToken->getValue()] + $fields;
    }

    private function retry(int $forMs, \Closure $attempt): mixed
    {
        $this->unheard = false;
        return $this->channel->retry($forMs, function (Connection $connection) use ($attempt): mixed {
            try {
                return $attempt($connection);
            } catch (UnavailableException $failure) {
                $this->unheard = $this->unheard || !($failure instanceof ConnectionFailure && $failure->unsent);
                throw $failure;
            }
        });
    }
}

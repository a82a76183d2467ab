<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/** @internal What a gateway has promised, on this process's clock. */
final class Grant
{
    /** The last moment at which the lease surely holds. */
    public readonly float $safeUntilMs;

    /**
     * The lease lasts $ttlMs from $waitedMs after its request was sent.
     *
     * @param ?Attempt $hold The open call that renews it.
     */
    public function __construct(
        public readonly int $fencingToken,
        float $sentAtMs,
        public readonly int $ttlMs,
        int $waitedMs = 0,
        public readonly ?Attempt $hold = null,
    ) {
        // The margin is for a caller that is late, and for a clock that runs 0.1% slower than Redis's.
        $this->safeUntilMs = $sentAtMs + ($waitedMs + $ttlMs) * 0.999 - min($ttlMs / 10, 1_000);
    }

    /** @param array<string, mixed> $message An answer to Acquire or Renew, or a message of Hold. */
    public static function of(#[\SensitiveParameter] array $message, Attempt $attempt): self
    {
        return new self(
            (int) $message['fencingToken'],
            $attempt->sentAtMs,
            (int) ($message['longTtlMs'] ?? $message['ttlMs']),
            $message['waitedMs'] ?? 0,
            $attempt->hasEnded ? null : $attempt,
        );
    }
}

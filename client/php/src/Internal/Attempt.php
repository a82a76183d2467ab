<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;

/** @internal One call at one gateway, from its request on. */
abstract class Attempt
{
    /** When the request was sent, at the earliest. */
    public float $sentAtMs;
    /** Its Call treats it as alive until this time, unless more data comes. */
    public float $aliveUntilMs = 0;
    /** Whether the last read brought something from the gateway itself, and not from a proxy. */
    public bool $heardGateway = false;
    public bool $hasEnded = false;

    public function __construct(public readonly Endpoint $endpoint)
    {
    }

    /**
     * @param int $timeoutMs Zero: only what has come already.
     * @return ?array<string, mixed> The next message, or null if none is whole yet.
     * @throws LockException The attempt has ended.
     */
    abstract public function read(int $timeoutMs): ?array;

    /** Cancels the call, if it is still running. */
    abstract public function close(): void;

    /** Like close(), for a call that its gateway is about to end. */
    public function letEnd(): void
    {
        $this->close();
    }
}

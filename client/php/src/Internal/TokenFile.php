<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;

/**
 * @internal A bearer token that follows its file. If a new one is refused, the file may be half written or ahead of
 * the gateways. So the last one that worked is used for a moment.
 */
final class TokenFile
{
    private const FALL_BACK_MS = 1_000;

    private ?\SensitiveParameterValue $latest = null;
    private \SensitiveParameterValue $lastGood;
    private float $fallsBackUntilMs = -INF;

    public function __construct(#[\SensitiveParameter] private readonly string $path, string $setting)
    {
        // The path stays out of the message: it may be the token itself.
        $this->lastGood = $this->current()
            ?? throw LockException::invalid("$setting must be the path of a readable file with a token on one line");
    }

    public function current(): ?\SensitiveParameterValue
    {
        $token = Endpoint::cleanToken(Files::read($this->path)) ?? '';
        if ($token !== '' && $token !== $this->latest?->getValue()) {
            [$this->latest, $this->fallsBackUntilMs] = [new \SensitiveParameterValue($token), -INF];
        }
        return Clock::nowMs() < $this->fallsBackUntilMs ? $this->lastGood : $this->latest;
    }

    public function noteAccepted(\SensitiveParameterValue $token): void
    {
        $this->lastGood = $token === $this->latest ? $token : $this->lastGood;
    }

    public function noteRefused(\SensitiveParameterValue $token): void
    {
        $this->fallsBackUntilMs = $token === $this->latest ? Clock::nowMs() + self::FALL_BACK_MS : -INF;
    }
}

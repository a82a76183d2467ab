<?php

declare(strict_types=1);

namespace Fenceline\V1;

/** A lease as others may see it: never with its lease token. */
final class Holder
{
    /**
     * @internal
     * @param array<string, mixed> $json
     */
    public function __construct(private readonly array $json)
    {
    }

    public function getOwner(): string
    {
        return $this->json['owner'];
    }

    /** One of the constants of V1\Mode. */
    public function getMode(): int
    {
        return Mode::value($this->json['mode']);
    }

    public function getFencingToken(): int
    {
        return (int) $this->json['fencingToken'];
    }

    public function getHeldMs(): int
    {
        return (int) $this->json['heldMs'];
    }

    public function getRemainingMs(): int
    {
        return (int) $this->json['longRemainingMs'];
    }

    /** Zero unless it holds a semaphore. */
    public function getMaxHolders(): int
    {
        return $this->json['maxHolders'];
    }

    /** Whether it was revoked, or released with a cooldown. */
    public function getEnding(): bool
    {
        return $this->json['ending'];
    }
}

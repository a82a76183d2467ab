<?php

declare(strict_types=1);

namespace Fenceline\V1;

/** @internal */
final class InspectResponse
{
    /** @param array<string, mixed> $json */
    public function __construct(private readonly array $json)
    {
    }

    public function getLock(): LockInfo
    {
        return new LockInfo($this->json['lock']);
    }

    public function getHeldByToken(): bool
    {
        return $this->json['heldByToken'];
    }
}

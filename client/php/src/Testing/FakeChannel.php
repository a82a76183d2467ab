<?php

declare(strict_types=1);

namespace Fenceline\Testing;

use Fenceline\Internal\Attempt;
use Fenceline\Internal\Channel;
use Fenceline\Internal\Endpoint;

/** @internal Sends each attempt to a FakeGateway. */
final class FakeChannel extends Channel
{
    private readonly FakeGateway $gateway;

    public function __construct(array $endpoints, int $retryMs)
    {
        parent::__construct($endpoints, $retryMs);
        $this->gateway = new FakeGateway();
        $this->deployment = 'fake ' . bin2hex(random_bytes(8));
    }

    public function attempt(
        Endpoint $endpoint,
        string $method,
        #[\SensitiveParameter] array $request,
        int $timeoutMs,
        int $connectMs,
        ?int $firstHeartbeatMs,
    ): Attempt {
        return new FakeAttempt($endpoint, $this->gateway, $method, $request);
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/** @internal What a client's calls share. */
class Channel
{
    /** @var array<string, float> By deployment. Under php-fpm, it lasts one request. */
    private static array $silentMs = [];

    /** Whether a release has ever failed in this process. Until then, no call looks for one to send again. */
    public static bool $hasUnsent = false;

    /** The index of the address that a call tries first, unless it goes to a name's home. */
    private int $current;
    public bool $isClosed = false;
    /** The same for all clients of the same gateways. */
    public string $deployment;

    /** @param non-empty-list<Endpoint> $endpoints */
    public function __construct(public readonly array $endpoints, public readonly int $retryMs)
    {
        // Spreads a pool's workers over the gateways. A frozen gateway then slows only its own workers. With a random
        // choice for each request, it would slow them all.
        $this->current = getmypid() % count($endpoints);
        $addresses = array_column($endpoints, 'address');
        sort($addresses);
        $this->deployment = implode(',', $addresses) . " {$endpoints[0]->tlsId}";
    }

    /** For how long this process's calls have been trying since a gateway last answered. */
    public function silentMs(): float
    {
        return self::$silentMs[$this->deployment] ?? 0;
    }

    public function setSilentMs(float $silentMs): void
    {
        self::$silentMs[$this->deployment] = $silentMs;
    }

    /**
     * Sends a request, as Connection's constructor says.
     *
     * @param array<string, mixed> $request
     */
    public function attempt(
        Endpoint $endpoint,
        string $method,
        #[\SensitiveParameter] array $request,
        int $timeoutMs,
        int $connectMs,
        ?int $firstHeartbeatMs,
    ): Attempt {
        $connection = $method === 'Hold' ? HoldConnection::class : Connection::class;
        return new $connection($endpoint, $method, $request, $timeoutMs, $connectMs, $firstHeartbeatMs);
    }

    /** @return non-empty-list<Endpoint> */
    public function fromCurrent(): array
    {
        return [...array_slice($this->endpoints, $this->current), ...array_slice($this->endpoints, 0, $this->current)];
    }

    public function prefer(Endpoint $endpoint): void
    {
        $this->current = array_search($endpoint, $this->endpoints, true);
    }

    /**
     * A call that is the same each time that it is sent.
     *
     * @param array<string, mixed> $request
     * @return array<string, mixed>
     */
    public function call(string $method, #[\SensitiveParameter] array $request): array
    {
        $this->catchUp();
        return (new Call($this, $method, $this->retryMs))->run(static fn () => $request);
    }

    /** Does what no thread does in the background. It can take seconds, so it never follows a grant or a renewal. */
    public function catchUp(): void
    {
        OwnLeases::keepRenewing();
        self::$hasUnsent && UnsentRelease::sendDue($this->deployment);
    }
}

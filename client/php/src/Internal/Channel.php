<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\UnavailableException;

/** @internal Repeats an attempt, address after address, until one gateway answers. */
final class Channel
{
    /** Well within the 3 s for which a stopped gateway leaves a waiter's place. */
    private const MAX_PAUSE_MS = 250;

    private int $current;

    /** @param non-empty-list<Endpoint> $endpoints */
    public function __construct(private readonly array $endpoints, public readonly int $retryMs)
    {
        // Spreads a pool's workers over the gateways. Unlike a random choice for each request,
        // it lets a hung gateway slow only its own share of them.
        $this->current = getmypid() % count($endpoints);
    }

    /**
     * A call that is the same each time that it is sent.
     *
     * @param array<string, mixed> $request
     * @return array<string, mixed>
     */
    public function call(string $method, #[\SensitiveParameter] array $request): array
    {
        return $this->retry($this->retryMs, static fn (Connection $connection) => $connection->call($method, $request));
    }

    /**
     * Runs $attempt until it throws no UnavailableException. Every address is tried, however short $forMs is.
     *
     * @template T
     * @param \Closure(Connection): T $attempt
     * @return T
     */
    public function retry(int $forMs, #[\SensitiveParameter] \Closure $attempt): mixed
    {
        $giveUpAtMs = Clock::nowMs() + $forMs;
        $reasons = [];
        $lasting = [];
        $failures = 0;
        $index = $this->current; // Another coroutine's call may move that on meanwhile.
        while (true) {
            $connection = new Connection($this->endpoints[$index]);
            try {
                return $attempt($connection);
            } catch (UnavailableException $failure) {
                if ($failure instanceof ConnectionFailure && $failure->stale) {
                    continue;
                }
                $address = $connection->endpoint->address;
                $reasons[$address] = "$address: {$failure->getMessage()}";
                $lasting[$address] = $failure instanceof ConnectionFailure && $failure->lasting;
            }
            $this->current = $index = ($index + 1) % count($this->endpoints);
            if (++$failures < count($this->endpoints)) {
                continue;
            }
            if (Clock::nowMs() >= $giveUpAtMs || !in_array(false, $lasting, true)) {
                throw new UnavailableException('no gateway could serve the call (' . implode('; ', $reasons) . ')');
            }
            $pauseMs = min(self::MAX_PAUSE_MS, 10 * 2 ** min($failures, 5), Clock::msUntil($giveUpAtMs));
            usleep(random_int($pauseMs * 500, $pauseMs * 1000));
        }
    }
}

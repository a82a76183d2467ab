<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/**
 * @internal Connects to a gateway by its name. PHP's look-ups block, with no time limit, so this remembers where each
 * name last led. Under php-fpm, that lasts one request.
 */
final class Names
{
    private const SLOW_MS = 500;
    /** For how long a name is spared after a slow look-up or a failed one. */
    private const PAUSE_MS = 30_000;

    /** @var array<string, string|false> IP:PORT, by address. */
    private static array $lastGood = [];
    /** @var array<string, float> */
    private static array $pausedUntilMs = [];

    /**
     * @param string $url That of a persistent stream.
     * @param bool $isUrgent A lease depends on the call, so it doesn't wait for a look-up if it needn't.
     * @return resource
     */
    public static function connect(Endpoint $endpoint, string $url, int $timeoutMs, bool $isUrgent)
    {
        $address = $endpoint->address;
        $skipsName = !$endpoint->isSilent && ($isUrgent || Clock::nowMs() < (self::$pausedUntilMs[$address] ?? 0));
        if ($skipsName && $stream = self::connectToLastGood($address, $timeoutMs)) {
            return $stream;
        }
        $startMs = Clock::nowMs();
        try {
            $stream = Socket::connect($url, $timeoutMs, isPersistent: true);
        } catch (ConnectionFailure $failure) {
            self::$pausedUntilMs[$address] = $failure->unresolved ? Clock::nowMs() + self::PAUSE_MS : 0;
            return ($failure->unresolved && !$skipsName ? self::connectToLastGood($address, $timeoutMs) : null)
                ?? throw $failure;
        }
        self::$pausedUntilMs[$address] = Clock::nowMs() - $startMs > self::SLOW_MS ? $startMs + self::PAUSE_MS : 0;
        self::$lastGood[$address] = stream_socket_get_name($stream, true);
        return $stream;
    }

    /** IP:PORT, if this request has connected. */
    public static function lastGood(Endpoint $endpoint): string|false
    {
        return self::$lastGood[$endpoint->address] ?? false;
    }

    /** @return ?resource It isn't persistent, since no later request would know of it. */
    private static function connectToLastGood(string $address, int $timeoutMs)
    {
        $lastGood = self::$lastGood[$address] ?? false;
        try {
            return $lastGood === false ? null : Socket::connect("tcp://$lastGood", $timeoutMs, isPersistent: false);
        } catch (ConnectionFailure) {
            return null;
        }
    }
}

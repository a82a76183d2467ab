<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/**
 * @internal Connects to a gateway. PHP's look-ups block, with no time limit, so this remembers where each name last
 * led. Under php-fpm, that lasts one request.
 */
final class Dialer
{
    private const SLOW_MS = 500;
    /** For how long a name is spared after a slow look-up or a failed one. */
    private const PAUSE_MS = 30_000;

    /** @var array<string, string> IP:PORT, by address. */
    private static array $lastGood = [];
    /** @var array<string, float> */
    private static array $pausedUntilMs = [];

    /**
     * @param string $id PHP returns the persistent stream with this id, unless the gateway has closed it.
     * @param bool $isUrgent A lease depends on the call, so it doesn't wait for a look-up if it needn't.
     * @return resource
     */
    public static function connect(Endpoint $endpoint, string $id, int $timeoutMs, bool $isUrgent)
    {
        [$address, $error] = [$endpoint->address, ''];
        $skipsName = !$endpoint->isSilent && ($isUrgent || Clock::nowMs() < (self::$pausedUntilMs[$address] ?? 0));
        if ($skipsName && $stream = self::connectToLastGood($address, $timeoutMs)) {
            return $stream;
        }
        $startMs = Clock::nowMs();
        $stream = self::open($id, $timeoutMs, STREAM_CLIENT_PERSISTENT, $error);
        $isUnresolved = $stream === false && preg_match('/getaddrinfo|DNS/', $error) === 1;
        if ($isUnresolved || Clock::nowMs() - $startMs > self::SLOW_MS) {
            self::$pausedUntilMs[$address] = Clock::nowMs() + self::PAUSE_MS;
        }
        if ($stream !== false) {
            self::$lastGood[$address] = stream_socket_get_name($stream, true) ?: $address;
            return $stream;
        }
        return ($isUnresolved && !$skipsName ? self::connectToLastGood($address, $timeoutMs) : false)
            ?: throw new ConnectionFailure($error ?: 'cannot connect', unresolved: $isUnresolved);
    }

    /** @return resource|false It isn't persistent, since no later request would know of it. */
    private static function connectToLastGood(string $address, int $timeoutMs)
    {
        $lastGood = self::$lastGood[$address] ?? $address;
        return $lastGood === $address ? false : self::open("tcp://$lastGood", $timeoutMs);
    }

    /** @return resource|false */
    private static function open(string $url, int $timeoutMs, int $flags = 0, ?string &$error = '')
    {
        $context = stream_context_create(['socket' => ['tcp_nodelay' => true]]);
        return @stream_socket_client($url, $errno, $error, $timeoutMs / 1000, STREAM_CLIENT_CONNECT | $flags, $context);
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/**
 * @internal Numbers that outlast a php-fpm request. Without an extension, only a persistent stream's chunk size does.
 * So each number has a UDP socket, which never sends or reads.
 */
final class WorkerMemory
{
    /** The chunk size of a new stream. */
    private const ZERO = 8_192;

    /** @var array<string, int> */
    private static array $known = [];

    /** Zero if nothing was stored. */
    public static function get(Endpoint $endpoint, string $what): int
    {
        $key = "$what-$endpoint->address";
        if (!isset(self::$known[$key]) && $stream = self::stream($endpoint, $key)) {
            stream_set_chunk_size($stream, $stored = stream_set_chunk_size($stream, self::ZERO));
            self::$known[$key] = $stored - self::ZERO;
        }
        return self::$known[$key] ??= 0;
    }

    /** @param int $number From 0 to 2^30. */
    public static function set(Endpoint $endpoint, string $what, int $number): void
    {
        if (self::get($endpoint, $what) !== $number) {
            self::$known[$key = "$what-$endpoint->address"] = $number;
            ($stream = self::stream($endpoint, $key)) && stream_set_chunk_size($stream, self::ZERO + $number);
        }
    }

    /** @return resource|false */
    private static function stream(Endpoint $endpoint, string $key)
    {
        $url = 'udp://127.0.0.1' . strrchr($endpoint->address, ':') . '/fenceline-' . bin2hex($key);
        return \PHP_SAPI === 'cli'
            ? false
            : @stream_socket_client($url, flags: \STREAM_CLIENT_CONNECT | \STREAM_CLIENT_PERSISTENT);
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/**
 * @internal Ranks gateways for a lock's name as every client does, so that a hand-over stays inside one gateway.
 * It makes no look-up: a host name's IP address is that of its last connection.
 */
final class Homes
{
    /** A gateway that has failed is avoided for this many times as long as the attempt took. */
    private const AVOID_FACTOR = 10;
    private const MAX_AVOID_S = 60;

    /**
     * @param non-empty-list<Endpoint> $endpoints Those that rank the same stay in this order.
     * @param bool $explores Puts first the host names whose IP address is still unknown.
     * @return non-empty-list<Endpoint>
     */
    public static function rank(array $endpoints, string $name, bool $explores): array
    {
        $ranks = [];
        foreach ($endpoints as $index => $endpoint) {
            $gatewayHash = self::gatewayHash($endpoint);
            $ranks[$index] = [
                WorkerMemory::get($endpoint, 'avoid') <= self::nowS(),
                $gatewayHash === 0 ? ($explores ? PHP_INT_MAX : -1) : self::score($name, $gatewayHash),
            ];
        }
        arsort($ranks);
        return array_values(array_replace($ranks, $endpoints));
    }

    public static function noteFailure(Endpoint $endpoint, float $lostMs): void
    {
        $avoidS = min(self::MAX_AVOID_S, 2 + (int) ($lostMs * self::AVOID_FACTOR / 1000));
        WorkerMemory::set($endpoint, 'avoid', self::nowS() + $avoidS);
    }

    public static function noteAnswer(Endpoint $endpoint): void
    {
        WorkerMemory::set($endpoint, 'avoid', 0);
        if ($endpoint->hasName && $peer = Names::lastGood($endpoint)) {
            $hash = self::hash($peer);
            WorkerMemory::set($endpoint, 'high', $hash >> 16);
            WorkerMemory::set($endpoint, 'low', $hash & 0xffff);
        }
    }

    /** Zero if it is unknown. */
    private static function gatewayHash(Endpoint $endpoint): int
    {
        return $endpoint->hasName
            ? WorkerMemory::get($endpoint, 'high') << 16 | WorkerMemory::get($endpoint, 'low')
            : self::hash($endpoint->address);
    }

    /** @param string $address IP:PORT */
    private static function hash(string $address): int
    {
        $colon = strrpos($address, ':');
        $ip = inet_pton(trim(substr($address, 0, $colon), '[]'));
        return crc32($ip . pack('n', (int) substr($address, $colon + 1)));
    }

    private static function score(string $name, int $gatewayHash): int
    {
        $score = crc32($name) ^ $gatewayHash;
        for ($round = 0; $round < 2; $round++) {
            $score = (($score >> 16) ^ $score) * 0x45d9f3b & 0xffffffff;
        }
        return ($score >> 16) ^ $score;
    }

    private static function nowS(): int
    {
        return hrtime()[0];
    }
}

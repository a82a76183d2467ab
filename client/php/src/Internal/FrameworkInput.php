<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\LockClient;

/** @internal Converts the names and times that a framework's Redis store accepts into ones that a gateway accepts. */
final class FrameworkInput
{
    /** A longer wait takes several turns in the queue. */
    public const MAX_WAIT_MS = 3_600_000;
    private const MAX_NAME_BYTES = 512;
    private const MIN_TTL_MS = 100;

    /**
     * A valid name stays as it is. Any other becomes its valid start and a digest of the whole,
     * so that a token's prefixes still cover it. Changing this would rename locks that are held.
     */
    public static function name(string $name): string
    {
        if ($name !== '' && strlen($name) <= self::MAX_NAME_BYTES && self::isText($name)) {
            return $name;
        }
        $digest = '#' . hash('sha256', $name);
        $start = substr($name, 0, self::MAX_NAME_BYTES - strlen($digest));
        while (!self::isText($start)) {
            $start = substr($start, 0, -1);
        }
        return $start . $digest;
    }

    /** A time below the shortest lease is lengthened, which never lets a second holder in. */
    public static function ttlMs(float $seconds): int
    {
        return $seconds > 0 ? (int) min(max(ceil($seconds * 1000), self::MIN_TTL_MS), LockClient::FOREVER)
            : self::MIN_TTL_MS;
    }

    /** Docker's env files keep these. In a prefix, they would give this process other locks than its peers. */
    public static function hasEnvFileSlip(string $value): bool
    {
        return preg_match('/["\']|(^|\s)#|\$[{(A-Z]/', $value) === 1;
    }

    private static function isText(string $bytes): bool
    {
        return preg_match('/\x{fffd}/u', $bytes) === 0;
    }
}

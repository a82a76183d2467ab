<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;

/** @internal The contract's ranges, checked here so that an error names the PHP argument. */
final class Limits
{
    public const MIN_TTL_MS = 100;
    public const MAX_TTL_MS = 1_000 * 365 * 24 * 3_600_000;
    public const MAX_COOLDOWN_MS = 14 * 24 * 3_600_000;
    public const MAX_HOLD_MS = 14 * 24 * 3_600_000;
    /** Each takes a connection, and a process may often have only 1,024 files open. */
    public const MAX_WATCHED_NAMES = 256;
    public const MAX_WAIT_MS = 3_600_000;
    public const MAX_HOLDERS = 1_000_000;
    public const MAX_UINT32 = 0xffffffff;
    public const MAX_NAME_BYTES = 512;
    public const MAX_NOTE_BYTES = 256;

    public static function range(string $option, int $value, int $min, int $max): int
    {
        if ($value < $min || $value > $max) {
            throw LockException::invalid("$option must be from $min to $max, not $value");
        }
        return $value;
    }

    public static function text(string $option, string $value, int $minBytes, int $maxBytes): string
    {
        if (strlen($value) < $minBytes || strlen($value) > $maxBytes || preg_match('//u', $value) !== 1) {
            throw LockException::invalid("$option must be $minBytes to $maxBytes bytes of UTF-8");
        }
        return $value;
    }

    public static function name(string $name): string
    {
        return self::text('name', $name, 1, self::MAX_NAME_BYTES);
    }

    public static function ttlMs(int $ttlMs): int
    {
        return self::range('ttlMs', $ttlMs, self::MIN_TTL_MS, self::MAX_TTL_MS);
    }
}

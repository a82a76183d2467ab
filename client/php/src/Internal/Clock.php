<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/**
 * @internal Time that never goes back. The monotonic clock stops while the machine is suspended, and leases don't. So
 * this adds each jump of the wall clock that goes forward.
 */
final class Clock
{
    private const JUMP_MS = 10;

    /** How far the wall clock is ahead of the monotonic one. */
    private static float $offsetMs = INF;
    /** The sum of those jumps. */
    public static float $jumpedMs = 0;

    public static function nowMs(): float
    {
        $monotonicMs = hrtime(true) / 1e6;
        $offsetMs = microtime(true) * 1e3 - $monotonicMs;
        if (abs($offsetMs - self::$offsetMs) > self::JUMP_MS) {
            if (hrtime(true) / 1e6 - $monotonicMs > self::JUMP_MS / 2) {
                return self::nowMs(); // The process was paused between the readings.
            }
            self::$jumpedMs += max(0, $offsetMs - self::$offsetMs);
            self::$offsetMs = $offsetMs;
        }
        return $monotonicMs + self::$jumpedMs;
    }

    /** Whole milliseconds until that moment, or zero once it has passed. */
    public static function msUntil(float $moment): int
    {
        return (int) max(0, $moment - self::nowMs());
    }
}

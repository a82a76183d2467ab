<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Lease;
use Fenceline\Transactions\Guards;
use Fenceline\Transactions\Scope;

/**
 * @internal Most requests take one lock and start no transaction. So the safeguards are loaded, and told of that lease,
 * only when something else happens.
 */
final class SoleLease
{
    /** False once the safeguards are loaded. */
    public static bool $isPossible = true;
    public static ?Lease $lease = null;
    public static bool $isCallback = false;
    private static Terms $terms;
    private static int $pid;

    public static function isFree(): bool
    {
        return self::$isPossible && self::$lease === null && OwnLeases::coroutine() === OwnLeases::MAIN;
    }

    public static function keep(Lease $lease, Terms $terms): void
    {
        [self::$lease, self::$terms, self::$isCallback, self::$pid] = [$lease, $terms, false, getmypid()];
        self::$isPossible || self::handOver(Scope::current()->guards); // A signal handler has just loaded them.
    }

    public static function handOver(Guards $guards): void
    {
        [$lease, self::$lease, self::$isPossible] = [self::$lease, null, false];
        if ($lease === null || self::$pid !== getmypid()) {
            return;
        }
        $guards->granted($lease, self::$terms);
        self::$isCallback && $guards->add($lease, isCallback: true);
        if ($guard = $guards->find($lease->calls())) {
            $guard->coroutine = OwnLeases::MAIN;
        }
    }
}

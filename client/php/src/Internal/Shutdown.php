<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;
use Fenceline\Exception\UnavailableException;
use Fenceline\Lease;
use Fenceline\Transactions\Scope;

/** @internal Releases what a script still holds when it ends. A fatal error skips `finally`, but not this. */
final class Shutdown
{
    private const FATAL = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR;
    private const RESERVE_BYTES = 128 * 1024;

    /** @var array<int, array{lease: Lease, onlyIfFatal: bool}> */
    private static array $watched = [];
    private static int $pruneAt = 64;
    /** Freed to make room for the releases, if the script died at its memory limit. Null until registered. */
    private static ?string $reserve = null;

    public static function register(): void
    {
        if (self::$reserve === null) {
            self::$reserve = str_repeat(' ', self::RESERVE_BYTES);
            register_shutdown_function(self::begin(...));
        }
    }

    public static function watch(Lease $lease, bool $onlyIfFatal = false): void
    {
        self::register();
        // A worker that lets its leases expire must not pile them up.
        if (count(self::$watched) >= self::$pruneAt) {
            self::$watched = array_filter(self::$watched, static fn (array $each) => $each['lease']->isOpen());
            self::$pruneAt = 64 + 2 * count(self::$watched);
        }
        self::$watched[spl_object_id($lease)] = ['lease' => $lease, 'onlyIfFatal' => $onlyIfFatal];
    }

    public static function forget(Lease $lease): void
    {
        unset(self::$watched[spl_object_id($lease)]);
    }

    private static function begin(): void
    {
        self::$reserve = '';
        $fatal = ((error_get_last()['type'] ?? 0) & self::FATAL) !== 0;
        // Goes to the back of the line: the script's own shutdown functions may still need their locks.
        register_shutdown_function(self::release(...), $fatal);
    }

    private static function release(bool $fatal): void
    {
        $unreachable = [];
        foreach (self::$watched as ['lease' => $lease, 'onlyIfFatal' => $onlyIfFatal]) {
            $deployment = $lease->channel()->deployment;
            if (($onlyIfFatal && !$fatal) || !$lease->isOpen() || isset($unreachable[$deployment])) {
                continue;
            }
            try {
                $lease->release();
            } catch (LockException $failure) {
                // Nobody is left to tell, and the lease ends by itself. An outage is waited out only once.
                if ($failure instanceof UnavailableException) {
                    $unreachable[$deployment] = true;
                }
            }
        }
        SoleLease::$isPossible || Scope::current()->endScript();
        Channel::$hasUnsent && UnsentRelease::sendLast($unreachable);
        self::$reserve = null;
    }
}

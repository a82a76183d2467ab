<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Lease;

/** @internal The leases that this process has acquired and still refers to. */
final class OwnLeases
{
    /** What coroutine() returns outside every fiber and coroutine. */
    public const MAIN = '0-0';
    /** So that a call's cost doesn't grow with the number of leases. */
    private const LOOK_EVERY_MS = 250;

    /** @var ?\WeakMap<Lease, string> With the fiber or coroutine that acquired each. */
    private static ?\WeakMap $all = null;
    private static bool $hasSeenCoroutines = false;
    private static ?bool $hasSwoole = null;
    private static float $lookAtMs = 0;

    public static function add(Lease $lease): void
    {
        self::$all ??= new \WeakMap();
        self::$all[$lease] = self::coroutine();
    }

    /** @return list<Lease> */
    public static function all(): array
    {
        $leases = [];
        foreach (self::$all ?? [] as $lease => $coroutine) {
            $leases[] = $lease;
        }
        return $leases;
    }

    /** Lets each watchdog whose gateway has gone move to another. */
    public static function keepRenewing(): void
    {
        if (Clock::nowMs() >= self::$lookAtMs) {
            self::$lookAtMs = Clock::nowMs() + self::LOOK_EVERY_MS;
            foreach (self::all() as $lease) {
                $lease->remainingMs();
            }
        }
    }

    /** Whether another fiber or coroutine holds this lock, and could not run while this one waited for it. */
    public static function wouldBlockHolder(Channel $channel, string $name): bool
    {
        if (self::$all === null) {
            return false;
        }
        $waiter = self::coroutine();
        $readsYield = self::swooleId() > 0 && (\Swoole\Runtime::getHookFlags() & SWOOLE_HOOK_TCP) !== 0;
        foreach (self::$hasSeenCoroutines && !$readsYield ? self::$all : [] as $lease => $holder) {
            $isSameLock = $lease->calls()->name === $name && $lease->channel()->deployment === $channel->deployment;
            if ($isSameLock && $holder !== $waiter && $lease->isOpen()) {
                return true;
            }
        }
        return false;
    }

    /** Zero outside Swoole's coroutines. */
    public static function swooleId(): int
    {
        self::$hasSwoole ??= class_exists(\Swoole\Coroutine::class, false);
        return self::$hasSwoole ? max(0, \Swoole\Coroutine::getCid()) : 0;
    }

    public static function coroutine(): string
    {
        $fiber = \Fiber::getCurrent();
        $coroutine = ($fiber === null ? 0 : spl_object_id($fiber)) . '-' . self::swooleId();
        self::$hasSeenCoroutines = self::$hasSeenCoroutines || $coroutine !== self::MAIN;
        return $coroutine;
    }
}

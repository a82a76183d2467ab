<?php

declare(strict_types=1);

namespace App;

use Symfony\Component\Lock\Key;
use Symfony\Component\Semaphore\Key as SemaphoreKey;

$passedOn = static fn (string $format) => [
    'returns' => [[true, null, true], true, true, false, [true, null, false], false, 'LockConflictedException', true],
    'run' => function ($name, Shop $shop) use ($format) {
        ($lock = $shop->locks->createLockFromKey($key = new Key($name), 600, false))->acquire();
        $seen = [$shop->elsewhere($key, $format, 'isAcquired', 'refresh', 'acquireRead')];
        $lock->refresh(10); // It is a read lock by now, and stays one.
        array_push($seen, $lock->isAcquired(), $shop->locks->createLock($name)->acquireRead(), $shop->isFree($name));
        $seen[] = $shop->elsewhere($key, $format, 'acquire', 'release', 'isAcquired');
        return [...$seen, $lock->isAcquired(), outcome($lock->refresh(...)), $shop->isFree($name)];
    },
];

return [
    'acquire and release' => [
        'returns' => [true, true, false, true, false, null, false, null, true, false, true],
        'run' => function ($name, Shop $shop) {
            [$lock, $other] = [$shop->locks->createLock($name), $shop->locks->createLock($name, 30)];
            $seen = [$lock->acquire(), $lock->acquire(), $other->acquire(), $lock->isAcquired(), $other->isAcquired()];
            array_push($seen, $other->release(), $shop->isFree($name), $lock->release());
            array_push($seen, $other->acquire(true), $lock->acquire());
            unset($other);
            return [...$seen, $shop->isFree($name)];
        },
    ],
    'named, combined and local resources' => [
        'returns' => [[true, false, true], [true, false, true], [true, true, true]],
        'run' => fn ($name, Shop $shop) => array_map(function ($locks) use ($name, $shop) {
            $seen = [($lock = $locks->createLock($name, 30))->acquire(), $shop->isFree($name)];
            $lock->release();
            return [...$seen, $shop->isFree($name)];
        }, [$shop->invoicesLockFactory, $shop->combinedLockFactory, $shop->localLockFactory]),
    ],
    'a DSN in the configuration itself, and a factory that is defined by hand' => [
        'returns' => [true, false],
        'run' => fn ($name, Shop $shop) => [
            ($lock = $shop->literalLockFactory->createLock($name))->acquire(),
            $shop->replacedLockFactory->createLock("literal:$name")->acquire(),
        ],
    ],
    'locks of several TTLs' => [
        'returns' => [[1, null], [30, null], [360, null], [30, null]],
        'run' => fn ($name, Shop $shop) => array_map(function ($ttl) use ($name, $shop) {
            ($lock = $shop->locks->createLock($name, $ttl))->acquire();
            return [round($lock->getRemainingLifetime() / 10, $ttl > 1000 ? -1 : 0), $lock->release()];
        }, [10, 300, 3600, null]),
    ],
    'refresh, for a month and for less' => [
        'returns' => [true, 30, 1000, 0, true, true, 'LockConflictedException', false, true],
        'run' => function ($name, Shop $shop) {
            $days = fn ($lock) => round($lock->getRemainingLifetime() / 86_400);
            $seen = [($lock = $shop->locks->createLock($name, 30 * 86_400))->acquire(), $days($lock)];
            $lock->refresh(1000 * 86_400);
            $seen[] = round($days($lock), -2);
            $lock->refresh(1);
            array_push($seen, $days($lock), soon(fn () => $shop->isFree($name)), $lock->isExpired());
            return [...$seen, outcome($lock->refresh(...)), $lock->isAcquired(), $lock->acquire()];
        },
    ],
    'a TTL that is over at once' => [
        'returns' => [['LockAcquiringException', true, true], ['LockAcquiringException', true, true]],
        'run' => fn ($name, Shop $shop) => array_map(fn ($ttl) => [
            outcome(($lock = $shop->locks->createLock($name, $ttl))->acquire(...)),
            $lock->isExpired(),
            $shop->isFree($name),
        ], [0.000_001, -1]),
    ],
    'a stale holder cannot touch its successor' => [
        'returns' => [true, false, 'LockConflictedException', null, true],
        'run' => function ($name, Shop $shop) {
            ($stale = $shop->locks->createLock($name, 1))->acquire();
            $seen = [($next = $shop->locks->createLock($name))->acquire(true), $stale->isAcquired()];
            return [...$seen, outcome($stale->refresh(...)), $stale->release(), $next->isAcquired()];
        },
    ],
    'readers, promoting and demoting' => [
        'returns' => [true, true, false, true, null, true, false, true, true],
        'run' => function ($name, Shop $shop) {
            [$lock, $reader] = [$shop->locks->createLock($name, 60), $shop->locks->createLock($name, 60)];
            $seen = [$lock->acquireRead(), $reader->acquireRead(true), $lock->acquire(), $lock->isAcquired()];
            array_push($seen, $reader->release(), $lock->acquire(true), $reader->acquireRead());
            return [...$seen, $lock->acquireRead(), $reader->acquireRead()];
        },
    ],
    'odd names' => [
        'returns' => array_fill(0, 8, [true, false, null, true]),
        'run' => function ($name, Shop $shop) {
            $locks = array_map($shop->locks->createLock(...), $names = [...oddNames($name), '']);
            return array_map(
                fn ($odd, $lock, $got) => [$got, $shop->isFree($odd), $lock->release(), $shop->isFree($odd)],
                $names,
                $locks,
                array_map(fn ($lock) => $lock->acquire(), $locks),
            );
        },
    ],
    'saving a key that has expired' => [
        'returns' => ['LockExpiredException', 'LockExpiredException', true],
        'run' => function ($name, Shop $shop) {
            $store = \Fenceline\Symfony\Dsn::lockStore(getenv('LOCK_DSN'));
            ($key = new Key($name))->reduceLifetime(-1);
            $seen = [outcome(fn () => $store->save($key)), outcome(fn () => $store->saveRead($key))];
            return [...$seen, $shop->isFree($name)];
        },
    ],
    'a serialized key' => $passedOn('php'),
    'a key as JSON' => ['since' => '7.4', ...$passedOn('json')],
    'a semaphore' => [
        'returns' => [true, true, true, false, true, false, null, 60, null, true, 'SemaphoreExpiredException'],
        'run' => function ($name, Shop $shop) {
            [$first, $second] = array_map(fn () => $shop->semaphores->createSemaphore($name, 2), [1, 2]);
            $third = $shop->printersSemaphoreFactory->createSemaphore($name, 2);
            $seen = [$first->acquire(), $first->acquire(), $second->acquire(), $third->acquire()];
            array_push($seen, $first->isAcquired(), $third->isAcquired(), $first->refresh(60));
            array_push($seen, round($first->getRemainingLifetime(), -1), $first->release(), $third->acquire());
            return [...$seen, outcome($first->refresh(...))];
        },
    ],
    'a semaphore with weights' => [
        'returns' => [true, false, true, false, null, true],
        'run' => function ($name, Shop $shop) {
            $weighing = fn ($weight) => $shop->semaphores->createSemaphore(oddNames($name)[2], 5, $weight);
            [$three, $more, $two, $one] = array_map($weighing, [3, 3, 2, 1]);
            $seen = [$three->acquire(), $more->acquire(), $two->acquire(), $one->acquire()];
            return [...$seen, $three->release(), $more->acquire()];
        },
    ],
    'a semaphore that expires' => [
        'returns' => [true, true, true, false, 'SemaphoreExpiredException'],
        'run' => function ($name, Shop $shop) {
            $stale = $shop->semaphores->createSemaphore($name, 1, ttlInSecond: 1);
            $next = $shop->semaphores->createSemaphore($name, 1);
            $seen = [$stale->acquire(), soon($next->acquire(...)), soon($stale->isExpired(...)), $stale->isAcquired()];
            return [...$seen, outcome($stale->refresh(...))];
        },
    ],
    "a semaphore's serialized key" => [
        'returns' => [[true, null], true, false, [null, false], false],
        'run' => function ($name, Shop $shop) {
            $key = new SemaphoreKey($name, 3, 2);
            ($held = $shop->semaphores->createSemaphoreFromKey($key, 600, false))->acquire();
            return [
                $shop->elsewhere($key, 'php', 'isAcquired', 'refresh'),
                $shop->semaphores->createSemaphore($name, 3, 1)->acquire(),
                $shop->semaphores->createSemaphore($name, 3, 2)->acquire(),
                $shop->elsewhere($key, 'php', 'release', 'isAcquired'),
                $held->isAcquired(),
            ];
        },
    ],

    'a lock and a semaphore of one name' => [
        'returns' => [true, true],
        'onFenceline' => [true, false],
        'run' => fn ($name, Shop $shop) => [
            ($held = $shop->semaphores->createSemaphore($name, 2))->acquire(),
            $shop->isFree($name),
        ],
    ],
    'holders that disagree about the limit' => [
        'returns' => [true, true],
        'onFenceline' => [true, false],
        'run' => fn ($name, Shop $shop) => [
            ($held = $shop->semaphores->createSemaphore($name, 1))->acquire(),
            $shop->semaphores->createSemaphore($name, 2)->acquire(),
        ],
    ],
];

<?php

declare(strict_types=1);

namespace App;

use Illuminate\Cache\Events\KeyWritten;
use Illuminate\Cache\RedisStore;
use Illuminate\Console\Scheduling\Schedule;
use Illuminate\Contracts\Cache\LockTimeoutException;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Contracts\Http\Kernel as HttpKernel;
use Illuminate\Http\{Request, Response};
use Illuminate\Queue\Middleware\WithoutOverlapping;
use Illuminate\Session\Middleware\StartSession;
use Illuminate\Support\Facades\{Artisan, Cache, Event, Queue, RateLimiter, Redis, Route};

$free = static fn (string $name): bool => Cache::lock($name, 60)->get(fn () => true);
$elsewhere = static fn (array $arguments, array $env = []) => json_decode(another(['lock', ...$arguments], $env));
$secondsLeft = static fn (string $name): float => env('CACHE_STORE') === 'redis'
    ? (($ttl = Redis::connection('locks')->ttl(Cache::getPrefix() . $name)) === -1 ? INF : $ttl)
    : (new \Fenceline\LockClient())->inspect($name)->getHolders()[0]->getRemainingMs() / 1000;
$forEver = 900 * 365 * 86_400;
$otherKey = 'base64:' . base64_encode(str_repeat('k', 32));
$otherApplication = ['CACHE_PREFIX' => getenv('CACHE_PREFIX') . 'other:', 'APP_KEY' => $otherKey];
$otherCount = static fn (string $kind): int => (int) another(['count', $kind], $otherApplication);
$work = ['queue:work', '--once', '--sleep=0'];

return [
    'get and release' => [
        'returns' => [true, false, false, false, true, false, 'sold', true],
        'run' => function ($name) use ($free) {
            [$lock, $other] = [Cache::lock($name, 60), Cache::lock($name, '60')];
            $taken = [$lock->get(), $other->get(), $lock->get(), $other->release()];
            return [...$taken, $lock->release(), $lock->release(), $other->get(fn () => 'sold'), $free($name)];
        },
    ],
    'a callback that throws, or releases the lock itself' => [
        'returns' => ['DomainException', true, true],
        'run' => fn ($name) => [
            outcome(fn () => Cache::lock($name, 60)->get(fn () => throw new \DomainException())),
            ($lock = Cache::lock($name, 60))->get(fn () => $lock->release()),
            $free($name),
        ],
    ],
    'block' => [
        'returns' => [true, 'LockTimeoutException', 'LockTimeoutException', true, 'after the holder'],
        'run' => fn ($name) => [
            Cache::lock($name, 60)->block(1),
            outcome(fn () => Cache::lock($name, 60)->block(0)),
            outcome(fn () => Cache::lock($name, 60)->betweenBlockedAttemptsSleepFor(10)->block('0.2')),
            Cache::lock("$name:short", 1)->get(),
            Cache::lock("$name:short", 60)->block(15, fn () => 'after the holder'),
        ],
    ],
    'a tagged cache has the same locks' => [
        'returns' => [true, false, true, 'nine'],
        'run' => fn ($name) => [
            Cache::lock($name, 60)->get(),
            Cache::tags(['t'])->lock($name, 60)->get(),
            Cache::tags(['t'])->put('price', 'nine', 60),
            Cache::store('redis')->tags(['t'])->get('price'),
        ],
    ],
    'the store is a RedisStore, with the same values' => [
        'returns' => [true, false, 'kept', 1, 0],
        'run' => function () {
            $written = 0;
            Event::listen(KeyWritten::class, function () use (&$written) {
                $written++;
            });
            Cache::put('value', 'kept', 60);
            $values = [Cache::add('value', 'other', 60), Cache::store('redis')->get('value'), $written];
            return [Cache::getStore() instanceof RedisStore, ...$values, Artisan::call('cache:prune-stale-tags')];
        },
    ],
    'throttling with the igbinary serializer' => [
        'since' => '11',
        'returns' => [true, true, true, false, false, false],
        'run' => function () {
            Redis::connection('cache')->client()->setOption(\Redis::OPT_SERIALIZER, \Redis::SERIALIZER_IGBINARY);
            return array_map(fn () => RateLimiter::attempt('login', 3, fn () => true), range(1, 6));
        },
    ],
    'two locks with one owner string' => [
        'returns' => [true, false, 'LockTimeoutException', true, true, true],
        'run' => fn ($name) => [
            Cache::lock($name, 60, 7)->get(),
            Cache::lock($name, 60, '7')->get(),
            outcome(fn () => Cache::lock($name, 60, '7')->block(0.1)),
            Cache::lock($name, 60, '7')->isOwnedByCurrentProcess(),
            Cache::lock($name, 60, '7')->release(),
            $free($name),
        ],
    ],
    'another process restores a lock' => [
        'returns' => [false, false, true, true, false, false],
        'run' => function ($name) use ($elsewhere) {
            ($lock = Cache::lock($name, 60))->get();
            return [
                $elsewhere([$name, 'isOwnedByCurrentProcess', 'stranger']),
                $elsewhere([$name, 'release', 'stranger']),
                $elsewhere([$name, 'isOwnedByCurrentProcess', $lock->owner()]),
                $elsewhere([$name, 'release', $lock->owner()]),
                $lock->isOwnedByCurrentProcess(),
                $lock->release(),
            ];
        },
    ],
    'a stale owner cannot release its successor' => [
        'returns' => [true, false, false, false, false],
        'run' => function ($name) use ($free) {
            ($stale = Cache::lock($name, 1))->get();
            $taken = Cache::lock($name, 60)->block(15);
            $restored = Cache::restoreLock($name, $stale->owner());
            return [$taken, $stale->isOwnedByCurrentProcess(), $stale->release(), $restored->release(), $free($name)];
        },
    ],
    'a stale owner cannot refresh its successor' => [
        'since' => '13',
        'returns' => [false, false, true],
        'run' => function ($name) use ($secondsLeft) {
            ($stale = Cache::lock($name, 1))->get();
            Cache::lock($name, 60)->block(15);
            $restored = Cache::restoreLock($name, $stale->owner());
            return [$stale->refresh(600), $restored->refresh(600), $secondsLeft($name) <= 60];
        },
    ],
    'refresh' => [
        'since' => '13',
        'returns' => [false, true, 6, true, 2, true, 1, true, true, true, false],
        'run' => function ($name) use ($secondsLeft, $forEver) {
            $lock = Cache::lock($name, 100);
            $seen = [$lock->refresh()];
            $lock->get();
            foreach ([600, 200, null] as $seconds) {
                array_push($seen, $lock->refresh($seconds), round($secondsLeft($name) / 100));
            }
            return [...$seen, $lock->refresh(0), $secondsLeft($name) > $forEver, $lock->release(), $lock->refresh()];
        },
    ],
    'another process refreshes a lock' => [
        'since' => '13',
        'returns' => [true, true, true, 2, true, 6, true],
        'run' => function ($name) use ($elsewhere, $secondsLeft, $forEver) {
            ($lock = Cache::lock($name, 60))->get();
            $seen = [$elsewhere([$name, 'refresh', $lock->owner()]), $secondsLeft($name) > $forEver];
            array_push($seen, $elsewhere([$name, 'refresh', $lock->owner(), '200']), round($secondsLeft($name) / 100));
            return [...$seen, $lock->refresh(600), round($secondsLeft($name) / 100), $lock->release()];
        },
    ],
    'a callback outlasts the first TTL of a lock that was refreshed' => [
        'since' => '13',
        'returns' => [true],
        'run' => fn ($name) => [Cache::lock($name, 2, 'me')->get(
            fn () => Cache::restoreLock($name, 'me')->refresh(60) && Cache::lock("$name:clock", 2)->get()
                && Cache::lock("$name:clock", 2)->block(15),
        )],
    ],
    'isLocked and isOwnedBy' => [
        'since' => '13',
        'returns' => [false, true, true, true, false, false],
        'run' => fn ($name) => [
            ($lock = Cache::lock($name, 60))->isLocked(),
            Cache::lock($name, 60, 'me')->get(),
            $lock->isLocked(),
            $lock->isOwnedBy('me'),
            $lock->isOwnedBy('you'),
            Cache::memo()->lock($name, 60)->get(),
        ],
    ],
    'for ever, and a year' => [
        'returns' => [true, true, 365],
        'run' => function ($name) use ($secondsLeft, $forEver) {
            array_map(fn ($seconds) => Cache::lock("$name$seconds", $seconds)->get(), [0, -1, $year = 365 * 86_400]);
            $left = array_map(fn ($seconds) => $secondsLeft("$name$seconds"), [0, -1, $year]);
            return [$left[0] > $forEver, $left[1] > $forEver, round($left[2] / 86_400)];
        },
    ],
    'odd names' => [
        'returns' => array_fill(0, 8, [true, false, true]),
        'run' => function ($name) {
            $taken = array_map(fn ($odd) => Cache::lock($odd, 60, 'me')->get(), $names = [...oddNames($name), '']);
            return array_map(
                fn ($odd, $got) => [$got, Cache::lock($odd, 60)->get(), Cache::restoreLock($odd, 'me')->release()],
                $names,
                $taken,
            );
        },
    ],
    'forceRelease from another process, also after the key has changed' => [
        'returns' => [null, true, null, true, true, null, true],
        'run' => fn ($name) => [
            Cache::lock($name)->forceRelease(),
            Cache::lock($name, 60)->get(),
            $elsewhere([$name, 'forceRelease']),
            $free($name),
            Cache::lock($name, 60)->get(),
            $elsewhere([$name, 'forceRelease'], ['APP_KEY' => $otherKey, 'APP_PREVIOUS_KEYS' => env('APP_KEY')]),
            $free($name),
        ],
    ],
    'flushLocks' => [
        'since' => '13',
        'returns' => [0, true, true, 'kept'],
        'run' => function ($name) use ($free) {
            Cache::put('value', 'kept', 60);
            array_map(fn ($each) => Cache::lock($each)->get(), $names = [$name, oddNames($name)[0]]);
            $status = Artisan::call('cache:clear', ['--locks' => true]);
            return [$status, ...array_map($free, $names), Cache::get('value')];
        },
    ],
    'withoutOverlapping, funnel and flexible' => [
        'since' => '13',
        'returns' => ['LockTimeoutException', 'full', 'new'],
        'run' => function ($name) {
            $funnel = fn ($work) => Cache::funnel($name)->limit(2)->releaseAfter(60)->block(0)
                ->then($work, fn () => 'full');
            Cache::flexible('page', [0, 60], fn () => 'old');
            Cache::flexible('page', [0, 60], fn () => 'new');
            \Illuminate\Support\defer()->invoke();
            $again = fn () => Cache::withoutOverlapping($name, fn () => 'twice', waitFor: 0);
            return [
                Cache::withoutOverlapping($name, fn () => outcome($again)),
                $funnel(fn () => $funnel(fn () => $funnel(fn () => 'a third'))),
                Cache::get('page'),
            ];
        },
    ],
    'a route that blocks on its session' => [
        'returns' => ['LockTimeoutException', 'served'],
        'run' => function () {
            $visit = fn ($path) => app(HttpKernel::class)
                ->handle(Request::create($path, cookies: ['session' => str_repeat('s', 40)]));
            app(ExceptionHandler::class)->renderable(fn (\Exception $thrown) => new Response(class_basename($thrown)));
            app(ExceptionHandler::class)->reportable(fn (LockTimeoutException $thrown) => false);
            Route::get('outer', fn () => $visit('inner')->getContent())->middleware(StartSession::class)->block(60, 0);
            Route::get('inner', fn () => 'served')->middleware(StartSession::class)->block(60, 0);
            return [$visit('outer')->getContent(), $visit('inner')->getContent()];
        },
    ],
    'a scheduled task without overlapping' => [
        'longLived' => true,
        'returns' => [1, 2, 1],
        'run' => fn () => [
            Work::after('task', $run = ['schedule:run'], $task = ['TASK' => 'withoutOverlapping'], [$run, []]),
            Work::after('task', $run, $task, [$run, $otherApplication]),
            $otherCount('task'),
        ],
    ],
    'a scheduled task on one server' => [
        // Laravel 10 keeps this mutex as a cached value.
        'longLived' => version_compare(\Illuminate\Foundation\Application::VERSION, '13', '>='),
        'returns' => [1, 1, 1, 1],
        'run' => fn () => [
            Work::after('task', $run = ['schedule:run'], $task = ['TASK' => 'onOneServer']),
            Work::after('task', $run, $task),
            Work::after('task', $run, [...$task, ...$otherApplication]),
            $otherCount('task'),
        ],
    ],
    'a scheduled task in the background, which another process unlocks' => [
        'longLived' => true,
        'returns' => [true, true],
        'run' => function () {
            another(['schedule:run'], ['TASK' => 'background']);
            $event = app(Schedule::class)->command('import')->withoutOverlapping();
            return [soon(fn () => Cache::has('command')), soon(fn () => !$event->mutex->exists($event))];
        },
    ],
    'an isolated command' => [
        'longLived' => true,
        'returns' => [1, 2, 1],
        'run' => fn () => [
            Work::after('command', $import = ['import', '--isolated'], [], [$import, []]),
            Work::after('command', $import, [], [$import, $otherApplication]),
            $otherCount('command'),
        ],
    ],
    'a unique job, which succeeds and then fails' => [
        'returns' => [[1, 1, 0], [1, 2, 0], [1, 3, 0]],
        'run' => fn () => array_map(function (bool $fails) use ($work) {
            UniqueJob::dispatch($fails);
            UniqueJob::dispatch($fails);
            return [Queue::size(), Work::after('job', $work), Queue::size()];
        }, [false, true, false]),
    ],
    'a job that is unique until it is processed' => [
        'returns' => [1, 1, 1],
        'run' => function () use ($work) {
            array_map(fn () => RepeatingJob::dispatch(), [1, 2]);
            return [Queue::size(), Work::after('job', $work), Queue::size()];
        },
    ],
    'a unique job whose Redis has lost its data' => [
        'returns' => [1],
        'run' => function () use ($work) {
            UniqueJob::dispatch();
            // Only this application's keys, since the other store's run shares the Redis.
            foreach ([Redis::connection('default'), Redis::connection('locks')] as $redis) {
                array_map($redis->del(...), $redis->keys('*' . env('CACHE_PREFIX') . '*'));
            }
            UniqueJob::dispatch();
            return [Work::after('job', $work)];
        },
    ],
    'jobs without overlapping' => [
        'longLived' => true,
        'returns' => [1, 1, 2],
        'run' => function () use ($work) {
            array_map(fn () => Job::dispatch()->through([(new WithoutOverlapping('7'))->dontRelease()]), range(1, 3));
            return [Work::after('job', $work, [], [$work, []]), Queue::size(), Work::after('job', $work)];
        },
    ],

    "applications share a name that the user gives, and cannot free each other's lock" => [
        'returns' => [true, true, null, false],
        'onFenceline' => [true, false, 'LockException', false],
        'run' => fn ($name) => [
            Cache::lock($name, 60)->get(),
            $elsewhere([$name, 'get'], $otherApplication),
            $elsewhere([$name, 'forceRelease'], $otherApplication),
            $free($name),
        ],
    ],
    'a job that leaves its transaction open, and the next one for the same key' => [
        'longLived' => true,
        'returns' => [[1, 2], false],
        'onFenceline' => [[1, 1], true],
        'run' => function () {
            array_map(fn () => LeakingJob::dispatch()->through([(new WithoutOverlapping('7'))->dontRelease()]), [1, 2]);
            $printed = another(['queue:work', '--stop-when-empty', '--sleep=0']);
            return [Cache::get('levels'), str_contains($printed, 'has left a transaction open')];
        },
    ],
    'a callback that outlives the lock' => [
        'returns' => [true],
        'onFenceline' => ['LeaseLostException'],
        'run' => fn ($name) => [outcome(fn () => Cache::lock($name, 1)->get(fn () => soon(fn () => $free($name))))],
    ],
    'a fatal error in a callback' => [
        'returns' => [true, false],
        'onFenceline' => [true, true],
        'run' => fn ($name) => [str_contains(another(['die', $name]), 'memory size'), $free($name)],
    ],
    'an expired lock whose successor has the same owner string' => [
        'returns' => [true, true],
        'onFenceline' => [false, false],
        'run' => function ($name) use ($free) {
            ($stale = Cache::lock($name, 1, 'me'))->get();
            Cache::lock($name, 60, 'me')->block(15);
            return [$stale->release(), $free($name)];
        },
    ],
    'clearing a cache that shares its Redis database with the locks' => [
        'returns' => [true],
        'onFenceline' => [false],
        'run' => function ($name) use ($free) {
            Cache::getStore()->setConnection('locks');
            Cache::lock($name, 60)->get();
            Cache::flush();
            return [$free($name)];
        },
    ],
];

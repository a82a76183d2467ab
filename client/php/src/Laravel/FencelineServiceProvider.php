<?php

declare(strict_types=1);

namespace Fenceline\Laravel;

use Fenceline\LockClient;
use Fenceline\Transactions\Scope;
use Illuminate\Cache\CacheManager;
use Illuminate\Console\Events\ScheduledTaskStarting;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Queue\Events\JobProcessing;
use Illuminate\Queue\Events\Looping;
use Illuminate\Queue\Jobs\SyncJob;
use Illuminate\Support\ServiceProvider;

/** Adds the `fenceline` cache driver and its LockClient, and ties locks to the database's transactions. */
final class FencelineServiceProvider extends ServiceProvider
{
    private const BETWEEN_JOBS = [
        Looping::class,
        ScheduledTaskStarting::class,
        'Laravel\Octane\Contracts\OperationTerminated',
        'Laravel\Octane\Events\RequestReceived', // A request that threw doesn't terminate.
    ];

    public function register(): void
    {
        Environment::remember($this->app['config']);
        $this->app->singletonIf(LockClient::class, static fn ($app) => Driver::applicationClient($app['config']));
        $this->callAfterResolving('cache', static function (CacheManager $cache): void {
            // Not static: Laravel rebinds this closure to the manager.
            $cache->extend('fenceline', function ($app, #[\SensitiveParameter] array $config) use ($cache) {
                return Driver::repository($app['config'], $cache, $config);
            });
        });

        new Transactions($this->app);
        $events = $this->app['events'];
        $endJob = static fn () => Scope::current()->endJob();
        $endJob(); // Each test boots an application of its own.
        $this->app->terminating($endJob);
        $events->listen(self::BETWEEN_JOBS, fn () => Scope::current()->betweenJobs($this->report(...)));
        // A job on the `sync` queue is a part of the request that dispatched it.
        $events->listen(JobProcessing::class, static fn ($event) => $event->job instanceof SyncJob ? null : $endJob());
    }

    private function report(\Throwable $failure): void
    {
        $this->app->make(ExceptionHandler::class)->report($failure);
    }
}

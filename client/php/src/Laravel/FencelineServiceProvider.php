<?php

declare(strict_types=1);

namespace Fenceline\Laravel;

use Illuminate\Cache\CacheManager;
use Illuminate\Support\ServiceProvider;

/** Adds the `fenceline` cache driver. */
final class FencelineServiceProvider extends ServiceProvider
{
    public function register(): void
    {
        $this->callAfterResolving('cache', static function (CacheManager $cache): void {
            // Not static: Laravel rebinds this closure to the manager.
            $cache->extend('fenceline', function ($app, #[\SensitiveParameter] array $config) use ($cache) {
                return Driver::repository($app['config'], $cache, $config);
            });
        });
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Tests\Laravel;

use Illuminate\Cache\CacheServiceProvider;
use Illuminate\Config\Repository;
use Illuminate\Database\DatabaseServiceProvider;
use Illuminate\Filesystem\FilesystemServiceProvider;
use Illuminate\Foundation\Application;
use Illuminate\Support\Facades\Facade;

final class Shop
{
    /** Boots an application with the providers that Laravel discovers in this package. */
    public static function boot(array $store, array $settings = []): Application
    {
        $app = new Application(__DIR__);
        $app->instance('config', new Repository([
            'cache' => [
                'default' => 'fenceline',
                'stores' => [
                    'array' => ['driver' => 'array'],
                    'fenceline' => ['driver' => 'fenceline', 'values' => 'array', ...$store],
                ],
            ],
        ]));
        $app['config']->set($settings);
        Facade::clearResolvedInstances();
        Facade::setFacadeApplication($app);
        $package = json_decode(file_get_contents(__DIR__ . '/../../composer.json'), true);
        array_map($app->register(...), [
            CacheServiceProvider::class,
            DatabaseServiceProvider::class,
            FilesystemServiceProvider::class,
            ...$package['extra']['laravel']['providers'],
        ]);
        $app->boot();
        return $app;
    }
}

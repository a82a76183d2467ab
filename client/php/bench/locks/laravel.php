<?php

// Only the parts of Laravel that a lock needs, so that the rest of a request doesn't hide the lock's cost.

declare(strict_types=1);

require dirname(__DIR__, 2) . '/autoload.php';
foreach (['Cache', 'Config', 'Container', 'Events', 'Redis'] as $component) {
    require_once "Illuminate/$component/autoload.php";
}

return static function (string $name, Closure $work): void {
    $app = new class extends Illuminate\Container\Container {
        public function terminating(Closure $callback): void
        {
            register_shutdown_function($callback);
        }
    };
    $app->instance('events', new Illuminate\Events\Dispatcher($app));
    $app->instance('config', new Illuminate\Config\Repository([
        'app' => ['key' => 'benchmark'],
        'cache' => [
            'prefix' => 'laravel:',
            'stores' => [
                'redis' => ['driver' => 'redis'],
                'fenceline' => ['driver' => 'fenceline', 'values' => 'redis', 'address' => $_GET['gateway']],
            ],
        ],
    ]));
    $app->instance('redis', new Illuminate\Redis\RedisManager($app, 'phpredis', [
        'default' => ['host' => '127.0.0.1', 'port' => (int) $_GET['redis'], 'persistent' => true],
    ]));
    $app->singleton('cache', static fn () => new Illuminate\Cache\CacheManager($app));
    if ($_GET['store'] === 'fenceline') {
        (new Fenceline\Laravel\FencelineServiceProvider($app))->register();
    }
    $app['cache']->store($_GET['store'])->lock($name, TTL_MS / 1000)->block(30, $work);
};

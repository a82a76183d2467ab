<?php

declare(strict_types=1);

namespace Fenceline\Tests\Applications;

use Fenceline\Tests\Support\Testbed;
use Illuminate\Foundation\Application;
use PHPUnit\Framework\Attributes\DataProvider;
use Symfony\Component\Process\Process;

final class LaravelTest extends ApplicationCase
{
    #[DataProvider('scenarios')]
    public function testScenario(string $title, array $onRedis, array $onFenceline): void
    {
        $grants = $this->longLivedGrants(function () use ($title, $onRedis, $onFenceline): void {
            [$redis, $fenceline] = [$this->scenario($title, 'redis'), $this->scenario($title, 'fenceline')];
            $this->assertSame($onRedis, $this->resultOf($redis), "on Laravel's Redis store");
            $this->assertSame($onFenceline, $this->resultOf($fenceline), 'on Fenceline');
        }, self::$guarded);
        $isLongLived = (require __DIR__ . '/laravel/scenarios.php')[$title]['longLived'] ?? false;
        $this->assertSame($isLongLived, $grants > 0, 'whether it took a long-lived lock');
    }

    public function testTheQuickStartOfTheChineseReadme(): void
    {
        $page = file_get_contents(__DIR__ . '/../../../../README.zh-CN.md');
        preg_match_all('/^```php\n(.*?)^```/ms', strstr($page, '## Laravel'), $blocks);
        [$settings, $sale] = str_replace('127.0.0.1:50051', self::$address, $blocks[1]);
        file_put_contents(self::folder('laravel') . '/quick-start.php', "<?php
            config(['cache' => [$settings], 'cache.stores.redis' => config('cache.stores.redis')]);
            $sale");

        $first = $this->locks->acquire('stock:mi11');
        $artisan = $this->start('laravel', ['artisan', 'require', 'quick-start.php'], [
            'CACHE_STORE' => 'redis',
            'REDIS_PORT' => self::$redis->port,
        ]);
        $isQueued = fn () => $this->locks->inspect('stock:mi11')->getWaiters() === 1;
        Testbed::until(fn () => !$artisan->isRunning() || $isQueued(), 'a waiter');
        $first->release();

        $this->assertSame(0, $artisan->wait(), $artisan->getOutput() . $artisan->getErrorOutput());
        [$fencingToken] = sscanf($artisan->getOutput(), 'selling one under fencing token %d');
        $this->assertGreaterThan($first->fencingToken(), $fencingToken);
        $this->assertCount(0, $this->locks->inspect('stock:mi11')->getHolders());
    }

    public function testTheContainersClientIsConfiguredAfterConfigCache(): void
    {
        $cached = ['APP_CONFIG_CACHE' => self::folder('laravel') . '/cached.php', 'CACHE_STORE' => 'fenceline'];
        $settings = ['LOCK_ADDRESS' => self::$address, 'LOCK_PREFIX' => 'test:'];
        $this->assertSame(0, $this->start('laravel', ['artisan', 'config:cache'], $cached + $settings)->wait());
        file_put_contents(self::folder('laravel') . '/container.php', '<?php
            echo json_encode(app(Fenceline\LockClient::class)->inspect(getenv("NAME"))->getHolderCount());');
        $this->locks->acquire($this->name);
        $name = ['NAME' => substr($this->name, strlen('test:'))];
        $artisan = $this->start('laravel', ['artisan', 'require', 'container.php'], $cached + $name);
        $this->assertSame(1, $this->resultOf($artisan));
    }

    public static function scenarios(): \Generator
    {
        return self::scenariosOf('laravel', Application::VERSION);
    }

    private function scenario(string $title, string $store): Process
    {
        return $this->start('laravel', ['artisan', 'scenario', $title], [
            'CACHE_STORE' => $store,
            'CACHE_PREFIX' => "$this->name:$store:",
            'APP_KEY' => 'base64:' . base64_encode(random_bytes(32)),
            'REDIS_PORT' => self::$redis->port,
            'FENCELINE_ADDRESS' => self::$guarded->address,
            'FENCELINE_TOKEN' => self::TOKEN,
            'LOCK_NAME' => $this->name,
        ]);
    }
}

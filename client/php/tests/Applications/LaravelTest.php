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

    public function testTheQuickStartOfTheReadme(): void
    {
        $page = file_get_contents(__DIR__ . '/../../../../README.md');
        preg_match_all('/^```php\n(.*?)^```/ms', strstr($page, 'In Laravel'), $blocks);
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

    public function testTheSettingsAndTheClientsVariablesInDotEnvOutliveConfigCache(): void
    {
        ['caFile' => $caFile, 'server' => $server] = Testbed::root()->certificates();
        $address = $this->anotherGateway([
            'args' => ['--tls-cert', $server['certFile'], '--tls-key', $server['keyFile']],
            'env' => ['FENCELINE_AUTH_TOKEN' => self::TOKEN],
        ])->address;
        $folder = self::folder('laravel');
        file_put_contents("$folder/token", self::TOKEN);
        file_put_contents("$folder/replaced", 'an old token');
        file_put_contents("$folder/container.php", '<?php echo json_encode([
            app(Fenceline\LockClient::class)->inspect(getenv("NAME"))->getHolderCount(),
            cache()->lock(getenv("NAME"))->get(),
        ]);');
        $cached = ['APP_ENV' => 'cached', 'APP_CONFIG_CACHE' => "$folder/cached.php", 'CACHE_STORE' => 'fenceline'];
        foreach (['replaced', 'token'] as $file) {
            $lines = ["FENCELINE_CA=$caFile", "FENCELINE_TOKEN_FILE=$folder/$file", "LOCK_ADDRESS=$address"];
            file_put_contents("$folder/.env.cached", implode("\n", [...$lines, 'LOCK_PREFIX=test:']));
            $this->assertSame(0, $this->start('laravel', ['artisan', 'config:cache'], $cached)->wait());
        }

        $this->locks->acquire($this->name);
        $run = fn (array $variables) => $this->resultOf($this->start(
            'laravel',
            ['artisan', 'require', 'container.php'],
            ['NAME' => substr($this->name, strlen('test:')), ...$cached, ...$variables],
        ));
        $this->assertSame([1, false], $run([]));
        rename("$folder/token", "$folder/moved");
        $this->assertSame([1, false], $run(['FENCELINE_TOKEN_FILE' => "$folder/moved"]));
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

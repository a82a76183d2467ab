<?php

declare(strict_types=1);

namespace Fenceline\Tests\Laravel;

use Fenceline\LockClient;
use Fenceline\Status;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Testbed;
use Illuminate\Cache\ArrayStore;
use Illuminate\Cache\FailoverStore;
use Illuminate\Contracts\Cache\LockTimeoutException;
use Illuminate\Support\Facades\Cache;

final class FencelineLockTest extends GatewayCase
{
    private const BOOT = 'use Illuminate\Support\Facades\Cache;';

    protected function setUp(): void
    {
        parent::setUp();
        Shop::boot(['address' => self::$address]);
    }

    public function testGetExcludesEveryClientUntilRelease(): void
    {
        [$lock, $other] = [Cache::lock($this->name, 60), Cache::lock($this->name, '60')];
        $this->assertSame([true, false, false], [$lock->get(), $other->get(), $lock->get()]);
        $this->assertNull($this->locks->tryAcquire($this->name));
        $this->assertSame($lock->lease()->fencingToken(), $this->holders()[0]->getFencingToken());
        $this->assertSame([false, true, false], [$other->release(), $lock->release(), $lock->release()]);
        $this->assertSame('sold', $other->get(fn () => 'sold'));
        $this->assertSame([], $this->holders());
    }

    public function testLocksWithOneOwnerStringQueueSeparatelyAndNeverBothSucceed(): void
    {
        $lock = Cache::lock($this->name, 60, 'a');
        $this->assertSame([true, false], [$lock->get(), Cache::lock($this->name, 600, 'a')->get()]);
        $this->assertLessThanOrEqual(60_000, $this->holders()[0]->getRemainingMs());
        $waiters = [];
        foreach ([1, 2] as $place) {
            $waiters[] = $this->laravel('Cache::lock($name, 60, "a")->block(60, fn () => fgets(STDIN)); echo "done";');
            $this->untilWaiters($place);
        }
        $lock->release();
        $this->untilWaiters(1);
        $this->assertSame(['done', 'done'], [$waiters[0]->output(), $waiters[1]->output()]);
    }

    public function testALockShowsEnoughForItsOwnerInAnyVersionToRestoreIt(): void
    {
        $salt = str_repeat('0f', 16);
        $this->locks->acquire($this->name, owner: "web:1 laravel:$salt", leaseToken: hash_hmac('sha256', '7', $salt));
        $this->assertTrue(Cache::restoreLock($this->name, 7)->release());

        Cache::lock($this->name, 60, '7')->get();
        $this->assertSame(1, preg_match('/ laravel:(\w+)$/', $this->holders()[0]->getOwner(), $shown));
        $this->assertTrue($this->locks->holds($this->name, hash_hmac('sha256', '7', $shown[1])));
    }

    public function testARevokedLockIsNotRefreshed(): void
    {
        ($lock = Cache::lock($this->name, 60))->get();
        $this->locks->forceRelease($this->name, $lock->lease()->fencingToken());
        $this->assertSame([false, false], [$lock->refresh(), $lock->isOwnedByCurrentProcess()]);
    }

    public function testForceReleaseEndsAnybodysHoldIfTheGatewayAllowsIt(): void
    {
        $this->locks->acquire($this->name);
        Cache::lock($this->name)->forceRelease();
        $this->assertTrue(Cache::lock($this->name, 5)->get());
    }

    public function testWithAnOrdinaryTokenAnApplicationFreesOnlyItsOwnLocks(): void
    {
        $gateway = $this->anotherGateway(['env' => ['FENCELINE_AUTH_TOKEN' => $token = str_repeat('t', 32)]]);
        $boot = fn (array $settings) => Shop::boot(['address' => $gateway->address, 'token' => $token], $settings);
        $own = ['app.key' => 'secret', 'cache.prefix' => 'shop:'];
        $boot($own);
        Cache::lock($this->name, 60)->get();
        $this->locks->acquire("$this->name:other", owner: "web:1 AAAA laravel:" . str_repeat('0f', 16));
        $denied = function (string $name): void {
            Cache::getStore()->flushLocks();
            $this->assertSame(Status::PermissionDenied, $this->thrown(Cache::lock($name)->forceRelease(...))->status);
        };
        foreach ([['app.key' => 'another'], ['app.key' => null], ['cache.prefix' => 'blog:']] as $difference) {
            $boot([...$own, ...$difference]);
            $denied($this->name);
        }
        $boot($own);
        $denied("$this->name:other");
        $this->assertSame([], $this->holders());
    }

    public function testOnlyTheNamesThatLaravelMakesGetTheCachesPrefix(): void
    {
        $nameOf = function (string $name, array $store, array $settings): string {
            Shop::boot(['address' => self::$address, ...$store], $settings);
            return ($lock = Cache::lock($name, 60))->get(fn () => $lock->lease()->name());
        };
        $shop = ['cache.prefix' => 'shop:'];
        foreach (['stock:7', 'session:7', 'framework/mine', 'my laravel_unique_job:'] as $name) {
            $this->assertSame($name, $nameOf($name, [], $shop));
        }
        $made = ['laravel-queue-overlap:7', 'session:' . str_repeat('s', 40), 'illuminate:cache:flexible:lock:7'];
        foreach ([...$made, $job = 'laravel_unique_job:7'] as $name) {
            $this->assertSame("shop:$name", $nameOf($name, [], $shop));
        }
        $this->assertSame("eu:shop:$job", $nameOf($job, ['lock_prefix' => 'eu:'], $shop));
        $this->assertSame($job, $nameOf($job, ['framework_prefix' => ''], $shop));
        $this->assertSame("db:$job", $nameOf($job, [], ['database.redis.options.prefix' => 'db:']));
        $this->assertSame('caf#' . hash('sha256', "caf\xe9"), $nameOf("caf\xe9", [], $shop));
    }

    public function testTheLocksOfJobsAndTheListedOnesAreLongLived(): void
    {
        $grants = fn (string $name) => $this->longLivedGrants(fn () => Cache::lock($name, 60)->get(fn () => 1));
        $names = [
            'laravel-queue-overlap:7' => 1,
            'laravel_unique_job:7' => 1,
            'sent:7' => 1,
            'session:' . str_repeat('s', 40) => 0,
            'illuminate:cache:flexible:lock:7' => 0,
            'unsent:7' => 0,
        ];
        foreach ([['report:', 'sent:'], 'report:, sent:,'] as $listed) {
            Shop::boot(['address' => self::$address, 'lock_prefix' => 'eu:', 'long_lived' => $listed]);
            foreach ($names as $name => $expected) {
                $this->assertSame($expected, $grants($name), $name);
            }
        }
    }

    public function testAForkedChildDoesNotFreeItsParentsLock(): void
    {
        $output = $this->laravel('($lock = Cache::lock($name, 60))->get();
            pcntl_fork() || exit(json_encode([$lock->isOwnedByCurrentProcess(), $lock->release()]));
            pcntl_wait($status); var_export($lock->release());')->output();
        $this->assertSame('[false,false]true', $output);
    }

    public function testCachedValuesStayWhereTheyWere(): void
    {
        Cache::put('stock', 1, 60);
        $this->assertSame([false, true], [Cache::add('stock', 5, 60), Cache::add('sold', 0, 60)]);
        Cache::increment('stock');
        Cache::tags('sale')->put('price', 9, 60);
        $this->assertSame(['stock' => 2, 'sold' => 0], Cache::store('array')->many(['stock', 'sold']));
        $this->assertSame(9, Cache::store('array')->tags('sale')->get('price'));
    }

    public function testTheStoreIsOfTheSameClassAsTheOneThatHasTheValues(): void
    {
        $drivers = ['file', 'database', 'apc', 'null', ...class_exists(FailoverStore::class) ? ['failover'] : []];
        foreach ($drivers as $driver) {
            Shop::boot(['address' => self::$address, 'values' => 'other'], [
                'cache.stores.other' => ['driver' => $driver, 'path' => '', 'table' => '', 'stores' => ['array']],
                'database.default' => 'memory',
                'database.connections.memory' => ['driver' => 'sqlite', 'database' => ':memory:'],
            ]);
            $this->assertInstanceOf(Cache::store('other')->getStore()::class, Cache::getStore());
            $this->assertCount(1, Cache::lock($this->name, 60)->get($this->holders(...)));
        }
    }

    public function testTheStoresSettingsReachTheClient(): void
    {
        ['caFile' => $caFile, 'server' => $server] = Testbed::root()->certificates();
        $gateway = $this->anotherGateway([
            'args' => ['--tls-cert', $server['certFile'], '--tls-key', $server['keyFile']],
            'env' => ['FENCELINE_AUTH_TOKEN' => $token = str_repeat('t', 32)],
        ]);
        $settings = ['address' => $gateway->address, 'token' => $token, 'tls' => ['caFile' => $caFile]];
        Shop::boot([...$settings, 'lock_prefix' => 'test:']);
        Cache::lock($short = substr($this->name, strlen('test:')), 60)->get();
        $this->assertCount(1, $this->holders());
        Cache::lock($short)->forceRelease(); // With no APP_KEY, the bearer token is the application's secret.
        $this->assertSame([], $this->holders());
    }

    public function testTheContainersClientHasTheStoresSettingsAndLocks(): void
    {
        $locks = Shop::boot(['address' => self::$address, 'lock_prefix' => "test:\r"])->make(LockClient::class);
        $short = substr($this->name, strlen('test:'));
        $locks->withLocks([$short], function ($group) use ($locks, $short): void {
            $this->assertFalse(Cache::lock($short, 60)->get());
            $this->assertSame($this->holders()[0]->getFencingToken(), $group->get($short)->fencingToken());
            $this->assertSame($short, $locks->inspect($group->get($short)->name())->getName());
            $this->assertSame($short, $locks->list($short)->current()->getName());
        });
        Cache::lock($short, 60)->get();
        $this->assertNull($locks->tryAcquire($short));
        $this->assertTrue($locks->forceRelease($short, $this->holders()[0]->getFencingToken(), immediate: true));
    }

    public function testAFullQueueRefusesAtOnce(): void
    {
        Shop::boot(['address' => self::$address, 'max_waiters' => '1']);
        $this->locks->acquire($this->name, ttlMs: 600_000);
        $this->script('$locks->acquire($name, waitMs: 600_000);');
        $this->untilWaiters(1);
        $this->thrown(fn () => Cache::lock($this->name, 60)->block(86_400), LockTimeoutException::class);
    }

    public function testASlipInASettingIsNamed(): void
    {
        $prefixes = ['"shop:"', "'shop:'", 'shop: # ours', '# none', '${APP}:', '$(app):', '$APP:'];
        $slips = [
            'lock_prefix' => $prefixes,
            'framework_prefix' => $prefixes,
            'max_waiters' => ['ten', -1, '5 # few', 1.5],
            'without' => ['guard', ['']],
            'retry_ms' => ['5s'],
            'tls' => ['maybe', ['ca_file' => __FILE__]],
            'allow_insecure_token' => ['maybe'],
        ];
        foreach ($slips as $key => $values) {
            foreach ($values as $value) {
                Shop::boot([$key => $value]);
                $this->assertStringContainsString("'$key'", $this->thrown(fn () => Cache::lock('a'))->getMessage());
            }
        }
        $this->thrown(fn () => Shop::boot(['lock_prefix' => '"shop:"'])->make(LockClient::class));
    }

    public function testValuesMustNameOneOfLaravelsOwnStores(): void
    {
        Shop::boot(['values' => 'fenceline']);
        $this->assertStringContainsString("'values'", $this->thrown(fn () => Cache::lock('a'))->getMessage());
        Shop::boot(['values' => 'custom'], ['cache.stores.custom.driver' => 'custom']);
        Cache::extend('custom', fn () => Cache::repository(new class extends ArrayStore {
        }));
        $this->assertStringContainsString("'values'", $this->thrown(fn () => Cache::lock('a'))->getMessage());
    }

    private function laravel(string $code)
    {
        return $this->script(self::BOOT . Shop::class . "::boot(['address' => \$addresses]); $code");
    }
}

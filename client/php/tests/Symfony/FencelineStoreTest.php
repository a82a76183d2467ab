<?php

declare(strict_types=1);

namespace Fenceline\Tests\Symfony;

use Fenceline\LockClient;
use Fenceline\Symfony\FencelineLockFactory;
use Fenceline\Symfony\FencelineStore;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Testbed;
use Symfony\Component\Lock\Exception\LockAcquiringException;
use Symfony\Component\Lock\Exception\LockConflictedException;
use Symfony\Component\Lock\Exception\LockExpiredException;
use Symfony\Component\Lock\Exception\LockStorageException;
use Symfony\Component\Lock\Key;
use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\LockInterface;
use Symfony\Component\Lock\Store\CombinedStore;
use Symfony\Component\Lock\Store\RedisStore;
use Symfony\Component\Lock\Strategy\UnanimousStrategy;

final class FencelineStoreTest extends GatewayCase
{
    private const FACTORY = '$factory = new Symfony\Component\Lock\LockFactory(
        $store = new Fenceline\Symfony\FencelineStore($locks));';

    public function testTheTtlIsSymfonysWhetherShorterOrLonger(): void
    {
        $lock = $this->lock(20);
        $lock->acquire();
        foreach ([20, 900, 30] as $step => $seconds) {
            $step > 0 && $lock->refresh($seconds);
            $actual = $this->holders()[0]->getRemainingMs() / 1000;
            $this->assertEqualsWithDelta($seconds - 5, $actual, 5);
            $this->assertLessThanOrEqual($actual, $lock->getRemainingLifetime());
            $this->assertGreaterThan($seconds / 2, $lock->getRemainingLifetime());
        }
    }

    public function testAnExpiredLockIsNotRefreshedButCanBeAcquiredAfresh(): void
    {
        $lock = $this->lock(null);
        $lock->acquire();
        $lock->refresh(0.5);
        $this->untilFree();
        $this->assertSame([true, false], [$lock->isExpired(), $lock->isAcquired()]);
        $this->thrown(fn () => $lock->refresh(5), LockConflictedException::class);
        $this->assertTrue($lock->isExpired());
        $this->assertTrue($lock->acquire());
        $this->assertFalse($lock->isExpired());
    }

    public function testARevokedLockIsNotRefreshed(): void
    {
        $lock = $this->lock();
        $lock->acquire();
        $this->locks->forceRelease($this->name, $this->holders()[0]->getFencingToken());
        $this->thrown($lock->refresh(...), LockConflictedException::class);
        $this->assertFalse($lock->isAcquired());
    }

    public function testBlockingWritersAndReadersJoinTheQueue(): void
    {
        $lease = $this->locks->acquire($this->name);
        $writer = $this->script(self::FACTORY . 'echo $factory->createLock($name)->acquire(true);');
        $reader = $this->script(self::FACTORY . 'echo $factory->createLock($name)->acquireRead(true);');
        $this->untilWaiters(2);
        $lease->release();
        $this->assertSame(['1', '1'], [$writer->output(), $reader->output()]);
    }

    public function testPromoteAndDemoteLetNoWaitingWriterInBetween(): void
    {
        [$lock, $reader] = [$this->lock(), $this->lock()];
        $this->assertSame([true, true], [$lock->acquireRead(), $reader->acquireRead()]);
        $this->assertSame([false, true], [$lock->acquire(), $lock->isAcquired()]);
        $reader->release();
        $writer = $this->script('$locks->acquire($name); echo "wrote";');
        $this->untilWaiters(1);
        $this->assertTrue($lock->acquire());
        $this->assertSame(\Fenceline\V1\Mode::MODE_EXCLUSIVE, $this->holders()[0]->getMode());
        $this->assertTrue($lock->acquireRead());
        $this->assertSame(\Fenceline\V1\Mode::MODE_SHARED, $this->holders()[0]->getMode());
        $this->assertSame(1, $this->locks->inspect($this->name)->getWaiters());
        $lock->release();
        $this->assertSame('wrote', $writer->output());
    }

    public function testABlockingPromotionKeepsItsReadLockUntilTheOtherReaderLeaves(): void
    {
        $reader = $this->lock();
        $reader->acquireRead();
        $busy = fn () => self::$gateway->metric('fenceline_acquires_total', ['outcome' => 'busy']);
        $before = $busy();
        $script = $this->script(self::FACTORY . '$lock = $factory->createLock($name);
            $lock->acquireRead(); $lock->acquire(true); echo "promoted"; fgets(STDIN);');
        Testbed::until(fn () => $busy() > $before + 1, 'refused promotions');
        $this->assertCount(2, $this->holders());
        $reader->release();
        $script->printed('promoted');
        $this->assertFalse($reader->acquireRead());
    }

    public function testAKeyPassesToOtherProcessesEvenAfterOneOfThemHasChangedTheLease(): void
    {
        $key = $this->script(self::FACTORY . '$key = new Symfony\Component\Lock\Key($name);
            $factory->createLockFromKey($key, 600, false)->acquire(); echo base64_encode(serialize($key));')->output();
        $this->assertCount(1, $this->holders());
        $restore = self::FACTORY . "\$key = unserialize(base64_decode('$key'));
            \$lock = \$factory->createLockFromKey(\$key, 60, false);";
        $this->assertSame('1', $this->script($restore . 'echo $lock->acquireRead();')->output());
        $this->assertTrue($this->lock()->acquireRead());

        $token = $this->script($restore . '$lock->refresh(30); echo $store->fencingToken($key);')->output();
        [$holder] = $this->holders();
        $this->assertSame($token, (string) $holder->getFencingToken());
        $this->assertSame(\Fenceline\V1\Mode::MODE_SHARED, $holder->getMode());
        $this->assertLessThanOrEqual(30_000, $holder->getRemainingMs());
        $this->assertSame('1', $this->script($restore . 'echo $lock->isAcquired(); $lock->release();')->output());
        $this->assertSame([], $this->holders());
    }

    public function testAFatalErrorFreesALockUnlessItsKeyWasPassedOn(): void
    {
        $this->script(self::FACTORY . '$factory->createLock($name, 60, false)->acquire(); missing();')->output();
        $this->assertSame([], $this->holders());
        $this->script(self::FACTORY . '$key = new Symfony\Component\Lock\Key($name);
            $factory->createLockFromKey($key, 60, false)->acquire(); serialize($key); missing();')->output();
        $this->assertCount(1, $this->holders());
    }

    public function testWithoutAutoReleaseALockOutlivesTheScript(): void
    {
        $this->script(self::FACTORY . '$factory->createLock($name, 60, false)->acquire();')->output();
        $this->assertCount(1, $this->holders());
    }

    public function testAForkedChildNeitherHoldsNorFreesItsParentsLock(): void
    {
        foreach (['', 'serialize($key);'] as $beforeTheFork) {
            $output = $this->script(self::FACTORY . '$key = new Symfony\Component\Lock\Key($name);
                ($lock = $factory->createLockFromKey($key))->acquire();' . $beforeTheFork . '
                pcntl_fork() || exit(json_encode([$lock->isAcquired(), $lock->acquire(), $lock->release()]));
                pcntl_wait($status);
                pcntl_fork() || exit;
                pcntl_wait($status);
                var_export($lock->isAcquired());')->output();
            $this->assertSame('[false,false,null]true', $output);
        }
    }

    public function testAnOutageIsAnErrorAndNotATakenLock(): void
    {
        $proxy = $this->proxy();
        $proxy->refuse();
        $factory = new LockFactory(new FencelineStore(new LockClient($proxy->address, retryMs: 0)));
        $this->thrown(fn () => $factory->createLock($this->name)->acquire(), LockAcquiringException::class);
    }

    public function testALockThatGoesOutOfScopeDuringAnOutageIsReleasedAfterIt(): void
    {
        $link = $this->proxy();
        $factory = new LockFactory(new FencelineStore(new LockClient($link->address, retryMs: 100)));
        $this->thrown(function () use ($factory, $link): void {
            ($lock = $factory->createLock($this->name))->acquire();
            $link->refuse();
        }, \RuntimeException::class);
        $link->heal();
        $this->assertCount(1, $this->holders());
        LockClient::resendReleases();
        $this->assertSame([], $this->holders());
    }

    public function testOnlyAGatewayKnowsWhetherAKeyThatWasPassedOnStillHolds(): void
    {
        $link = $this->proxy();
        ($store = new FencelineStore(new LockClient($link->address, retryMs: 100)))->save($key = new Key($this->name));
        $link->refuse();
        $this->assertTrue($store->exists($key));
        serialize($key);
        $this->thrown(fn () => $store->exists($key), LockStorageException::class);
    }

    public function testAKeyExpiresWhenSymfonyAskedEvenIfItsLeaseIsLongerOrShorter(): void
    {
        $store = new FencelineStore($this->locks);
        $store->save($key = new Key($this->name));
        $key->reduceLifetime(60); // As another store in a CombinedStore may.
        $store->save($key);
        $store->putOffExpiration($key, INF);
        $this->assertLessThanOrEqual(60, $key->getRemainingLifetime());
        $this->assertEqualsWithDelta(LockClient::FOREVER, $this->holders()[0]->getRemainingMs(), 60_000);
        $this->thrown(fn () => $store->putOffExpiration($key, NAN), LockExpiredException::class);
        $this->assertSame([], $this->holders());
    }

    public function testLocksThatShareAKeyEachGetTheirOwnTtl(): void
    {
        $factory = new FencelineLockFactory(new FencelineStore($this->locks));
        $withoutTtl = $factory->createLockFromKey($key = new Key($this->name), null);
        $factory->createLockFromKey($key, 5);
        $withoutTtl->acquire();
        $this->assertGreaterThan(200_000, $this->holders()[0]->getRemainingMs());
    }

    public function testAKeysStateKeepsTheFormThatIsInUsersQueues(): void
    {
        $lease = $this->locks->acquire($this->name, leaseToken: $leaseToken = bin2hex(random_bytes(16)));
        $data = serialize(['leaseToken' => $leaseToken, 'fencingToken' => $lease->fencingToken()]);
        $state = 'O:26:"Fenceline\Symfony\KeyState"' . substr($data, strlen('a'));
        ($key = new Key($this->name))->setState(FencelineStore::class, unserialize($state));
        $this->assertSame($lease->fencingToken(), (new FencelineStore($this->locks))->fencingToken($key));
        $this->assertSame($state, serialize($key->getState(FencelineStore::class)));
    }

    public function testAKeysLeaseCountsOnlyInItsOwnDeploymentAndPrefix(): void
    {
        (new FencelineStore($this->locks))->save($key = new Key($this->name));
        (new FencelineStore(new LockClient(self::$address)))->save($key);
        $separate = new LockClient($this->anotherGateway(['args' => ['--key-prefix', 'separate']])->address);
        foreach ([new FencelineStore($separate), new FencelineStore($this->locks, prefix: 'other:')] as $store) {
            $this->thrown(fn () => $store->save($key), LockStorageException::class);
        }
        $this->assertCount(1, $this->holders());
    }

    public function testACombinedStoreExcludesHoldersOfEitherLockDuringAMove(): void
    {
        ($redis = new \Redis())->connect('127.0.0.1', self::$redis->port);
        $stores = [new RedisStore($redis), new FencelineStore($this->locks)];
        $both = (new LockFactory(new CombinedStore($stores, new UnanimousStrategy())))->createLock($this->name, 30);
        foreach ($stores as $store) {
            $single = (new LockFactory($store))->createLock($this->name);
            $this->assertSame([true, false], [$single->acquire(), $both->acquire()]);
            $single->release();
            $this->assertSame([true, false], [$both->acquire(), $single->acquire()]);
            $both->release();
        }
    }

    private function lock(?float $ttl = 300): LockInterface
    {
        return (new LockFactory(new FencelineStore($this->locks)))->createLock($this->name, $ttl);
    }
}

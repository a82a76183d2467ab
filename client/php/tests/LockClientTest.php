<?php

declare(strict_types=1);

namespace Fenceline\Tests;

use Fenceline\Exception\LeaseLostException;
use Fenceline\LockClient;
use Fenceline\Mode;
use Fenceline\Status;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Testbed;
use PHPUnit\Framework\Attributes\DataProvider;

final class LockClientTest extends GatewayCase
{
    public function testALeaseMayLastForEver(): void
    {
        $lease = $this->locks->acquire($this->name, ttlMs: 2 ** 32 + 1_000);
        $this->assertEqualsWithDelta(0.999 * 2 ** 32, $lease->remainingMs(), 60_000);
        $lease->renew(LockClient::FOREVER);
        $this->assertEqualsWithDelta(0.999 * LockClient::FOREVER, $lease->remainingMs(), 60_000);
        $this->assertEqualsWithDelta(LockClient::FOREVER, $this->holders()[0]->getRemainingMs(), 60_000);
        $lease->swap(ttlMs: 60_000);
        $this->assertLessThanOrEqual(60_000, $this->holders()[0]->getRemainingMs());
        $this->assertTrue($lease->release());
    }

    public function testFencingTokensNearTwoToThe53AreExact(): void
    {
        self::$redis->call('SET', 'high:{0}:counter', (string) (2 ** 53 - 2 ** 40));
        $locks = new LockClient($this->anotherGateway(['args' => ['--key-prefix', 'high']])->address);
        $lease = $locks->acquire($this->name);
        $this->assertGreaterThan(2 ** 53 - 2 ** 40, $lease->fencingToken());
        // The gateway accepts a swap and a forced release only with the exact fencing token.
        $lease->renew();
        $lease->swap(Mode::Shared);
        $this->assertFalse($locks->forceRelease($this->name, $lease->fencingToken() + 1));
        $this->assertTrue($locks->forceRelease($this->name, $lease->fencingToken()));
        $lease->release();
    }

    /** @dataProvider badInput */
    #[DataProvider('badInput')]
    public function testBadInputIsRefusedByNameWithNoCallMade(array $arguments, string $named): void
    {
        $proxy = $this->proxy();
        $proxy->refuse();
        $locks = new LockClient($proxy->address, retryMs: 0);
        $refusal = $this->thrown(fn () => $locks->acquire(...[...['name' => 'a', 'waitMs' => 0], ...$arguments]));
        $this->assertSame(Status::InvalidArgument, $refusal->status);
        $this->assertStringStartsWith($named, $refusal->getMessage());
    }

    public static function badInput(): array
    {
        return [
            [['name' => ''], 'name'],
            [['name' => "\xff"], 'name'],
            [['name' => str_repeat('库', 171)], 'name'],
            [['ttlMs' => 0], 'ttlMs'],
            [['ttlMs' => -1], 'ttlMs'],
            [['ttlMs' => LockClient::FOREVER + 1], 'ttlMs'],
            [['waitMs' => -1], 'waitMs'],
            [['waitMs' => 3_600_001], 'waitMs'],
            [['maxHolders' => 0], 'maxHolders'],
            [['maxHolders' => 2, 'mode' => Mode::Shared], 'maxHolders'],
            [['maxWaiters' => 2 ** 32], 'maxWaiters'],
            [['owner' => str_repeat('o', 257)], 'owner'],
        ];
    }

    public function testAcquireAllTakesOnlyStringsAndAGroupKnowsOnlyItsNames(): void
    {
        $group = $this->locks->acquireAll(['any key' => $this->name]);
        foreach ([fn () => $this->locks->acquireAll([$this->name, 7]), fn () => $group->get('other')] as $bad) {
            $this->assertSame(Status::InvalidArgument, $this->thrown($bad)->status);
        }
        $this->assertTrue($group->release());
    }

    public function testWithLocksHoldsAllDuringTheWorkAndReportsTheLossOfOne(): void
    {
        $names = ["$this->name:b", $this->name];
        $held = fn () => count([...$this->locks->list($this->name)]);
        $this->assertSame([2, 0], [$this->locks->withLocks($names, $held), $held()]);
        $this->thrown(fn () => $this->locks->withLocks($names, fn () => $this->revoke()), LeaseLostException::class);
        $this->thrown(fn () => $this->locks->withLocks($names, fn () => throw new \Error()), \Error::class);
        $this->assertSame(0, $held());
    }

    public function testLeasesThatAreLeftToExpireDoNotPileUp(): void
    {
        $lease = $this->locks->acquire($this->name, ttlMs: 100);
        $reference = \WeakReference::create($lease);
        unset($lease);
        Testbed::until(function () use ($reference, &$count) {
            $this->locks->acquire($this->name . ++$count, ttlMs: 100);
            $this->locks->acquire($this->name . ++$count, ttlMs: 100);
            return $reference->get() === null;
        }, 'the lease to be dropped');
        $this->assertNull($reference->get());
    }

    public function testALossDuringLongWorkIsReportedThoughTheGatewayHasGone(): void
    {
        $proxy = Testbed::root()->proxy(self::$address);
        $locks = new LockClient($this->rankedForName($proxy->address, self::$address));
        $work = function () use ($proxy) {
            $proxy->stop();
            $this->revoke();
        };
        $this->thrown(fn () => $locks->withLock($this->name, $work), LeaseLostException::class);
    }

    public function testEveryCallThatAcquiresTakesLongLived(): void
    {
        foreach ([0 => [], 1 => ['longLived' => true]] as $expected => $options) {
            $this->assertSame(array_fill(0, 4, $expected), array_map($this->longLivedGrants(...), [
                fn () => $this->locks->acquire($this->name, ...$options)->release(),
                fn () => $this->locks->tryAcquire($this->name, ...$options)->release(),
                fn () => $this->locks->acquireAll([$this->name], ...$options)->release(),
                fn () => $this->locks->withLock($this->name, fn () => 1, ...$options),
            ]));
        }
    }

    public function testInspectListsTheQueueInItsOrder(): void
    {
        $this->locks->acquire($this->name);
        $this->script('$locks->acquire($name, owner: "writer");');
        $this->untilWaiters(1);
        $this->script('$locks->acquire($name, mode: Fenceline\Mode::Shared, owner: "reader");');
        $this->untilWaiters(2);
        [$first, $second] = $this->locks->inspect($this->name)->getQueue();
        $this->assertSame(['writer', 'reader'], [$first->getOwner(), $second->getOwner()]);
        $this->assertSame('MODE_SHARED', \Fenceline\V1\Mode::name($second->getMode()));
        $this->assertGreaterThan($second->getWaitedMs(), $first->getWaitedMs());
        $this->assertSame([], $this->locks->list($this->name)->current()->getQueue());
    }
}

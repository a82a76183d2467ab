<?php

declare(strict_types=1);

namespace Fenceline\Tests;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockBusyException;
use Fenceline\LockClient;
use Fenceline\Mode;
use Fenceline\Status;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Testbed;
use PHPUnit\Framework\Attributes\DataProvider;

final class LockClientTest extends GatewayCase
{
    public function testWithLockHoldsDuringTheWorkAndGivesItsResult(): void
    {
        $result = $this->locks->withLock($this->name, function ($lease) {
            $this->assertNull($this->locks->tryAcquire($this->name));
            $this->assertSame($lease->fencingToken(), $this->holders()[0]->getFencingToken());
            $this->assertSame(gethostname() . ':' . getmypid(), $this->holders()[0]->getOwner());
            return 'sold';
        });
        $this->assertSame('sold', $result);
        $this->assertSame([], $this->holders());
    }

    public function testWithLockReleasesAndRethrowsWhereTheWorkThrows(): void
    {
        $work = fn () => throw new \DomainException();
        $this->thrown(fn () => $this->locks->withLock($this->name, $work), \DomainException::class);
        $this->assertSame([], $this->holders());
    }

    public function testWithLockThrowsWhereTheWorkOutlivedTheLeaseAndSparesTheNextHolder(): void
    {
        $work = function () use (&$next) {
            $next = $this->locks->acquire($this->name);
        };
        $this->thrown(fn () => $this->locks->withLock($this->name, $work, ttlMs: 300), LeaseLostException::class);
        $this->assertTrue($next->release());
    }

    public function testWithLockThrowsWhereTheLeaseWasEndedByForce(): void
    {
        $this->thrown(fn () => $this->locks->withLock($this->name, $this->revoke(...)), LeaseLostException::class);
    }

    public function testTheWorkMayReleaseEarly(): void
    {
        $this->assertTrue($this->locks->withLock($this->name, fn ($lease) => $lease->release()));
    }

    public function testAWaitThatEndsNamesTheHolderAndLeavesTheQueue(): void
    {
        $this->locks->acquire($this->name, owner: 'checkout-7');
        $busy = $this->thrown(fn () => $this->locks->acquire($this->name, waitMs: 100), LockBusyException::class);
        $this->assertStringContainsString('checkout-7', $busy->getMessage());
        $this->untilWaiters(0);
    }

    public function testWaitersAreServedInOrderWithRisingFencingTokens(): void
    {
        $lease = $this->locks->acquire($this->name);
        $waiters = [];
        foreach ([1, 2, 3] as $place) {
            $waiters[] = $this->script('echo $locks->withLock($name, fn ($lease) => $lease->fencingToken());');
            $this->untilWaiters($place);
        }
        $this->thrown(fn () => $this->locks->acquire($this->name, maxWaiters: 3), LockBusyException::class);
        $lease->release();
        $last = $lease->fencingToken();
        foreach ($waiters as $waiter) {
            $this->assertGreaterThan($last, $last = (int) $waiter->output());
        }
    }

    public function testALeaseMayLastForEver(): void
    {
        $lease = $this->locks->acquire($this->name, ttlMs: 2 ** 32 + 1_000);
        $this->assertEqualsWithDelta(0.99 * 2 ** 32, $lease->remainingMs(), 60_000);
        $lease->renew(LockClient::FOREVER);
        $this->assertEqualsWithDelta(0.99 * LockClient::FOREVER, $lease->remainingMs(), 60_000);
        $this->assertEqualsWithDelta(LockClient::FOREVER, $this->holders()[0]->getRemainingMs(), 60_000);
        $lease->swap(ttlMs: 60_000);
        $this->assertLessThanOrEqual(60_000, $this->holders()[0]->getRemainingMs());
        $this->assertTrue($lease->release());
    }

    public function testReadersShareAndExcludeAWriter(): void
    {
        $this->locks->acquire($this->name, mode: Mode::Shared);
        $this->assertNotNull($this->locks->tryAcquire($this->name, mode: Mode::Shared));
        $this->assertNull($this->locks->tryAcquire($this->name));
    }

    public function testASemaphoreAdmitsItsNumber(): void
    {
        $granted = array_map(fn () => $this->locks->tryAcquire($this->name, maxHolders: 2) !== null, [1, 2, 3]);
        $this->assertSame([true, true, false], $granted);
    }

    public function testOddNamesAreDistinctLocksAndAPrefixIsLiteral(): void
    {
        $names = ['{}', 'a{b}c', 'a*', 'ab', '__proto__', '库存', 'a b', "a\r\nb", "a\0", '0', '%41'];
        $names[] = str_repeat('n', 512);
        $leases = array_map(fn ($name) => $this->locks->tryAcquire($name), $names);
        $this->assertSame(['a*'], array_map(fn ($lock) => $lock->getName(), [...$this->locks->list('a*')]));
        foreach ($names as $index => $name) {
            $this->assertNull($this->locks->tryAcquire($name));
            $this->assertSame($name, $this->locks->inspect($name)->getName());
            $this->assertTrue($leases[$index]->release());
        }
    }

    public function testListGoesThroughEveryPage(): void
    {
        $leases = array_map(fn ($number) => $this->locks->acquire("$this->name:$number"), range(100, 204));
        $listed = array_map(fn ($lock) => $lock->getName(), iterator_to_array($this->locks->list($this->name)));
        $this->assertSame(array_map(fn ($lease) => $lease->name(), $leases), $listed);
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
}

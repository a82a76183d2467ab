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

final class LeaseTest extends GatewayCase
{
    public function testAnotherProcessUsesALeaseByItsToken(): void
    {
        $lease = $this->locks->acquire($this->name, maxHolders: 3, owner: 'me', leaseToken: $token = "$this->name!");
        $this->script(sprintf(
            '$locks->resume($name, "$name!", %d)->swap(ttlMs: 600_000);',
            $before = $lease->fencingToken(),
        ))->output();
        $lease->reload();
        [$holder] = $this->holders();
        $this->assertSame([3, 'me'], [$holder->getMaxHolders(), $holder->getOwner()]);
        $this->assertSame([true, true], [$lease->fencingToken() > $before, $lease->remainingMs() > 500_000]);

        $calls = [$this->locks->holds(...), $this->locks->release(...)];
        $answers = array_map(fn (callable $call) => $call($this->name, $token), [...$calls, ...$calls]);
        $this->assertSame([true, true, false, false], $answers);
        $this->thrown($lease->reload(...), LeaseLostException::class);
        $this->assertSame(0, $lease->remainingMs());
    }

    public function testItsTimeIsUpBeforeAnybodyElseIsGrantedEvenWhereTheGrantCameLate(): void
    {
        $proxy = $this->proxy();
        $proxy->delay(400, 'replies');
        $lease = (new LockClient($proxy->address))->acquire($this->name, ttlMs: 1_500);
        $this->assertLessThanOrEqual(1_100, $lease->remainingMs());
        $this->locks->acquire($this->name);
        $this->assertSame(0, $lease->remainingMs());
    }

    public function testAWaitLongerThanTheLeaseDoesNotEatIntoIt(): void
    {
        $this->locks->acquire($this->name, ttlMs: 2_000);
        $lease = $this->locks->acquire($this->name, ttlMs: 1_500);
        $actual = $this->holders()[0]->getRemainingMs();
        $this->assertLessThanOrEqual($actual, $lease->remainingMs());
        $this->assertGreaterThan(0, $lease->remainingMs());
    }

    public function testRenewExtendsAndNeverShortens(): void
    {
        $lease = $this->locks->acquire($this->name, ttlMs: 5_000);
        $lease->renew(60_000);
        $lease->renew();
        $actual = $this->holders()[0]->getRemainingMs();
        $this->assertGreaterThan(40_000, $lease->remainingMs());
        $this->assertLessThanOrEqual($actual, $lease->remainingMs());
    }

    public function testAnExpiredLeaseIsNotRevived(): void
    {
        $lease = $this->locks->acquire($this->name, ttlMs: 200);
        $this->untilFree();
        $this->thrown($lease->renew(...), LeaseLostException::class);
        $this->assertSame([], $this->holders());
        $this->assertFalse($lease->release());
    }

    public function testRenewReportsARevocation(): void
    {
        $lease = $this->locks->acquire($this->name);
        $this->assertTrue($this->locks->forceRelease($this->name, $lease->fencingToken(), reason: 'stuck'));
        $this->thrown($lease->renew(...), LeaseLostException::class);
        $this->assertSame(0, $lease->remainingMs());
        $this->assertFalse($lease->release());
        $this->assertSame([], $this->holders());
    }

    public function testACooldownKeepsTheLockTakenAndReleaseCanBeRepeated(): void
    {
        $lease = $this->locks->acquire($this->name);
        $this->assertTrue($lease->release(cooldownMs: 60_000));
        $this->assertTrue($lease->release());
        $this->assertSame(0, $lease->remainingMs());
        $this->assertNull($this->locks->tryAcquire($this->name));
    }

    public function testDurationsOutOfRangeLeaveItAsItWas(): void
    {
        $lease = $this->locks->acquire($this->name);
        $calls = [fn () => $lease->renew(2 ** 45), fn () => $lease->swap(ttlMs: 0), fn () => $lease->release(-1)];
        foreach ($calls as $bad) {
            $this->assertSame(Status::InvalidArgument, $this->thrown($bad)->status);
        }
        $this->assertTrue($lease->release());
    }

    public function testAnUpgradeWaitsForNobodyAndKeepsTheReadLockWhereItFails(): void
    {
        $lease = $this->locks->acquire($this->name, mode: Mode::Shared);
        $other = $this->locks->acquire($this->name, mode: Mode::Shared);
        $this->thrown(fn () => $lease->swap(Mode::Exclusive, 1_000), LockBusyException::class);
        $this->assertSame(Mode::Shared, $lease->mode());
        $this->assertGreaterThan(1_000, $lease->remainingMs());
        $other->release();
        $lease->swap(Mode::Exclusive);
        $this->assertGreaterThan($other->fencingToken(), $lease->fencingToken());
        $this->assertNull($this->locks->tryAcquire($this->name, mode: Mode::Shared));
        $lease->renew();
    }

    public function testItSurvivesAFlushOfRedis(): void
    {
        // On the shared Redis, recovery would wait for the gateways that other tests have killed.
        $redis = Testbed::root()->redis();
        $gateway = Testbed::root()->gateway($redis->url);
        $this->afterwards(fn () => [$gateway->process->kill(), $redis->process->kill()]);
        $locks = new LockClient($gateway->address);
        $lease = $locks->acquire($this->name);
        $redis->call('FLUSHALL');
        $this->assertNull($locks->tryAcquire($this->name));
        $lease->renew();
        $this->assertTrue($lease->release());
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Tests;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockException;
use Fenceline\Lease;
use Fenceline\LockClient;
use Fenceline\Mode;
use Fenceline\Testing\FakeLockClient;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Testbed;
use Fenceline\Watchdog;
use PHPUnit\Framework\Attributes\DataProvider;

final class FakeLockClientTest extends GatewayCase
{
    /** @dataProvider seeds */
    #[DataProvider('seeds')]
    public function testRandomCallsHaveTheSameOutcomesAsOnARealGateway(int $seed): void
    {
        $real = $this->randomCalls($this->locks, $seed);
        $this->assertSame($real, $this->randomCalls(new FakeLockClient(), $seed));
        $this->assertNotEmpty(preg_grep('/Aborted/', $real));
    }

    public static function seeds(): array
    {
        return [[1], [2], [3]];
    }

    public function testTimeRunsAsOnARealGateway(): void
    {
        foreach ([$this->locks, new FakeLockClient()] as $locks) {
            $first = $locks->acquire($this->name, ttlMs: 300);
            $work = function (Lease $second) use ($locks, $first): void {
                $this->assertGreaterThan($first->fencingToken(), $second->fencingToken());
                $this->assertSame([0, false], [$first->remainingMs(), $first->release()]);
                usleep(1_600_000);
                $this->assertNull($locks->tryAcquire($this->name));
                $second->release(cooldownMs: 200);
            };
            $locks->withLock($this->name, $work, watchdog: new Watchdog(1_500));
            Testbed::until(fn () => $locks->tryAcquire($this->name)?->release(), 'the cooldown to end');
        }
    }

    public function testATestMayTakeALeaseAway(): void
    {
        $locks = new FakeLockClient();
        foreach ([null, 60_000] as $ttlMs) {
            $work = function (Lease $lease) use ($locks): void {
                $this->assertTrue($locks->takeAway('stock'));
                $this->assertSame(0, $lease->remainingMs());
                $this->assertTrue($locks->tryAcquire('stock')->release());
            };
            $this->thrown(fn () => $locks->withLock('stock', $work, $ttlMs), LeaseLostException::class);
        }
        $this->assertFalse($locks->takeAway('stock'));
    }

    public function testEachHasItsOwnLocksAndAWaitThatCannotSucceedEndsAtOnce(): void
    {
        $locks = new FakeLockClient();
        $locks->withLock('stock', function () use ($locks): void {
            $this->assertNull($locks->tryAcquire('stock', waitMs: 600_000));
            $this->assertNotNull((new FakeLockClient())->tryAcquire('stock'));
        });
    }

    public function testItNeedsNoneOfTheFilesThatTheEnvironmentNames(): void
    {
        $before = $_ENV;
        $this->afterwards(fn () => $_ENV = $before);
        $_ENV = ['FENCELINE_CA' => 'none', 'FENCELINE_TOKEN_FILE' => 'none'];
        $this->assertNotNull((new FakeLockClient())->tryAcquire('stock'));
    }

    public function testTheClientAndItsLeasesCanBeMocked(): void
    {
        $locks = $this->createStub(LockClient::class);
        $locks->method('withLock')->willReturn('sold');
        $this->assertSame(['sold', 0], [$locks->withLock('a', fn () => 1), $locks->acquire('a')->fencingToken()]);
    }

    /** @return list<string> Each call's outcome, and the locks after it. */
    private function randomCalls(LockClient $locks, int $seed): array
    {
        $random = new \Random\Randomizer(new \Random\Engine\Mt19937($seed));
        $pick = static fn (array $choices) => $choices[$random->getInt(0, count($choices) - 1)];
        $kinds = [[], ['mode' => Mode::Shared], ['maxHolders' => 2], ['maxHolders' => 3]];
        $leases = $log = [];
        for ($step = 0; $step < 250; $step++) {
            $name = "$this->name:" . intdiv($step, 25);
            $leases[$name] ??= [];
            $token = str_pad($pick(['a', 'b', 'c', 'd']), 16);
            $options = [...$pick($kinds), 'waitMs' => 0, 'owner' => "step $step"];
            $holder = $pick($locks->inspect($name)->getHolders() ?: [null]);
            $acquire = function () use ($locks, $name, $options, $token, &$leases): void {
                ($leases[$name][] = $locks->acquire($name, 600_000, ...$options, leaseToken: $token))->detach();
            };
            $lease = $pick($leases[$name] ?: [null]);
            $calls = [
                'acquire' => $acquire,
                'acquire again' => $acquire,
                'withLock' => fn () => $locks->withLock($name, fn ($own) => $own->remainingMs() > 0, ...$options),
                'renew' => fn () => $lease?->renew(),
                'swap' => fn () => $lease?->swap($pick([Mode::Shared, Mode::Exclusive])),
                'release' => fn () => $lease?->release($pick([0, 0, 600_000])),
                'release by token' => fn () => $locks->release($name, $token),
                'holds' => fn () => $locks->holds($name, $token),
                'force' => fn () => $locks->forceRelease($name, $holder?->getFencingToken() ?? 1, $pick([true, false])),
            ];
            $call = $pick(array_keys($calls));
            try {
                $outcome = $calls[$call]();
            } catch (LockException $failure) {
                $outcome = $failure->status->name;
            }
            $shown = fn ($each) => [$each->getOwner(), $each->getMode(), $each->getMaxHolders(), $each->getEnding()];
            $listed = array_map(fn ($lock) => array_map($shown, $lock->getHolders()), [...$locks->list($name)]);
            $log[] = json_encode([$step, $call, trim($token), $outcome, $listed]);
        }
        return $log;
    }
}

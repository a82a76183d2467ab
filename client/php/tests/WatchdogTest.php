<?php

declare(strict_types=1);

namespace Fenceline\Tests;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockBusyException;
use Fenceline\Lease;
use Fenceline\LeaseGroup;
use Fenceline\LockClient;
use Fenceline\Mode;
use Fenceline\Status;
use Fenceline\Tests\Support\Fpm;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Script;
use Fenceline\Tests\Support\Testbed;
use Fenceline\Tls;
use Fenceline\Watchdog;
use PHPUnit\Framework\Attributes\DataProvider;

/** A gateway renews the lease of withLock() while the work blocks. */
final class WatchdogTest extends GatewayCase
{
    private const TTL_MS = 2_000;
    private const BLOCKED_JOB = 'echo $locks->withLock($name, function () {
        echo "held"; fgets(STDIN); return ", done"; }, watchdog: new Fenceline\Watchdog(2_000, %s));';
    private const COUNT_PORTS = <<<'PHP'
        eval('namespace Fenceline\Internal; function fwrite($stream, $bytes) {
            $GLOBALS["ports"][stream_socket_get_name($stream, false)] = true;
            return \fwrite($stream, $bytes); }');
        $ports = [];
        PHP;

    public function testOnlyACallThatRunsWorkAndGivesNoTimeHasOne(): void
    {
        $holds = fn () => self::$gateway->metric('fenceline_holds');
        $this->assertSame([1, 2, 0, 0], [
            $this->locks->withLock($this->name, $holds),
            $this->locks->withLocks([$this->name, "$this->name:b"], $holds),
            $this->locks->withLock($this->name, $holds, ttlMs: 30_000),
            $this->locks->acquire($this->name)->guard($holds),
        ]);
    }

    public function testNestedWorkOutlastsItsLeases(): void
    {
        $inner = function (LeaseGroup $group): bool {
            $this->outlastLease();
            return $group->remainingMs() > 0;
        };
        $names = ["$this->name:a", "$this->name:b"];
        $this->assertTrue($this->withLock(
            fn () => $this->locks->withLocks($names, $inner, watchdog: new Watchdog(self::TTL_MS)),
        ));
        $this->assertSame([], [...$this->locks->list($this->name)]);
    }

    public function testAChildThatEndsLeavesItsParentsRenewalsAlone(): void
    {
        $script = $this->script(<<<'PHP'
            echo $locks->withLock($name, function () use ($locks) {
                if (pcntl_fork() === 0) { $locks->close(); exit; }
                pcntl_wait($status); echo 'held'; fgets(STDIN); return ', done';
            }, watchdog: new Fenceline\Watchdog(2_000));
            PHP)->printed('held');
        $this->outlastLease();
        $this->assertSame('held, done', $script->output());
    }

    /** @dataProvider routes */
    #[DataProvider('routes')]
    public function testABlockedJobKeepsItsLockThroughADeployOfEveryGateway(bool $throughNginx): void
    {
        $old = [$this->anotherGateway(), $this->anotherGateway()];
        $addresses = $route = array_map(fn ($gateway) => $gateway->address, $old);
        if ($throughNginx) {
            $nginx = Testbed::root()->nginx($addresses);
            $this->afterwards(fn () => $nginx->stop());
            $route = [$nginx->jsonAddress];
        }
        $job = $this->script(sprintf(self::BLOCKED_JOB, '600_000'), ...$route)->printed('held');
        $this->outlastLease();
        array_map(fn ($gateway) => $gateway->stop(), $old);
        $this->anotherGateway(['listen' => $addresses[0]]);
        $this->anotherGateway(['listen' => $addresses[1]]);
        $this->outlastLease();
        $this->assertSame('held, done', $job->output());
        $this->assertSame([], $this->holders());
    }

    public static function routes(): array
    {
        return ['directly' => [false], 'through nginx' => [true]];
    }

    public function testAKilledJobsLockIsFreeWithinItsLeaseOrItsGrace(): void
    {
        $gateway = $this->anotherGateway();
        foreach ([self::TTL_MS => false, 4_000 => true] as $withinMs => $deploys) {
            $job = $this->script(sprintf(self::BLOCKED_JOB, '4_000'), $gateway->address)->printed('held');
            $deploys && $gateway->stop();
            $job->signal(SIGKILL);
            $this->assertLessThanOrEqual($withinMs, $this->holders()[0]->getRemainingMs());
            $this->untilFree();
        }
    }

    /** @dataProvider faults */
    #[DataProvider('faults')]
    public function testItMovesToAnotherGatewayWhenPhpRunsAgain(string $fault, \Closure $runAgain): void
    {
        $gateway = $this->anotherGateway();
        $locks = new LockClient($this->rankedForName($gateway->address, self::$address));
        $work = function (Lease $lease) use ($gateway, $fault, $runAgain, $locks): void {
            $gateway->process->$fault();
            Testbed::until(function () use ($runAgain, $lease, $locks) {
                $runAgain($lease, $locks);
                return self::$gateway->metric('fenceline_holds') === 1;
            }, 'the other gateway to renew');
            $this->outlastLease(4_000);
        };
        $locks->withLock($this->name, $work, watchdog: new Watchdog(4_000));
    }

    public static function faults(): array
    {
        return [
            'killed, and another call' => ['kill', fn ($lease, $locks) => $locks->inspect('any')],
            'frozen, and a look at the lease' => ['freeze', fn ($lease) => $lease->remainingMs()],
        ];
    }

    public function testWithTlsItReadsRenewalsAndSeesAtOnceThatItsGatewayHasGone(): void
    {
        ['caFile' => $caFile, 'server' => $pair] = Testbed::root()->certificates();
        $options = ['args' => ['--tls-cert', $pair['certFile'], '--tls-key', $pair['keyFile']]];
        [$first, $second] = [$this->anotherGateway($options), $this->anotherGateway($options)];
        $locks = new LockClient($this->rankedForName($first->address, $second->address), tls: new Tls($caFile));
        $locks->withLock($this->name, fn () => $this->outlastLease(), watchdog: new Watchdog(self::TTL_MS));
        $locks->withLock($this->name, function (Lease $lease) use ($first, $second): void {
            $first->process->kill();
            $lease->remainingMs();
            $this->assertSame(1, $second->metric('fenceline_holds'));
        });
    }

    public function testALossThatWasReportedIsFinalThoughRenewalsArriveLate(): void
    {
        $proxy = $this->proxy();
        $work = function (Lease $lease) use ($proxy): void {
            $proxy->hold('replies');
            $this->outlastLease();
            $this->assertSame(0, $lease->remainingMs());
            $proxy->heal();
            $this->thrown($lease->reload(...), LeaseLostException::class);
            $this->thrown($lease->renew(...), LeaseLostException::class);
            $this->assertSame(0, $lease->remainingMs());
            $this->untilFree();
        };
        $this->thrown(fn () => $this->withLock($work, new LockClient($proxy->address)), LeaseLostException::class);
    }

    public function testTheHolderSeesARevocationWithNoCall(): void
    {
        $work = function (Lease $lease): void {
            $this->locks->forceRelease($this->name, $lease->fencingToken());
            Testbed::until(fn () => self::$gateway->metric('fenceline_holds') === 0, 'the renewals to end');
        };
        $this->thrown(fn () => $this->withLock($work), LeaseLostException::class);
    }

    public function testItFollowsASwapOfTheModeAndEndsWithASwapOfTheTimeOrACooldown(): void
    {
        $this->withLock(function (Lease $lease): void {
            $lease->swap(Mode::Shared);
            $reader = $this->locks->acquire($this->name, mode: Mode::Shared);
            $this->thrown(fn () => $lease->swap(Mode::Exclusive), LockBusyException::class);
            $reader->release();
            $this->outlastLease();
        });
        $this->withLock(fn (Lease $lease) => [$lease->release(cooldownMs: 500), $this->untilFree()]);
        $shorten = fn (Lease $lease) => [$lease->swap(ttlMs: 500), $this->untilFree()];
        $this->thrown(fn () => $this->withLock($shorten), LeaseLostException::class);
    }

    public function testTheRenewalsEndAfterMaxHoldOrAClose(): void
    {
        $job = $this->script(sprintf(self::BLOCKED_JOB, 'maxHoldMs: 500'))->printed('held');
        $this->untilFree();
        $this->assertStringContainsString('LeaseLostException', $job->output());
        $locks = new LockClient(self::$address);
        $closed = $this->thrown(fn () => $this->withLock(fn () => [$locks->close(), $this->untilFree()], $locks));
        $this->assertSame(Status::Cancelled, $closed->status);
    }

    public function testARequestThatDiesBeforeItCanReleaseEndsItsRenewalsAndItsWait(): void
    {
        $fpm = new Fpm(workers: 1);
        $this->afterwards($fpm->stop(...));
        $request = fn (string $code) => $fpm->request($fpm->page(Script::source($code, $this->name, [self::$address])));
        $pid = (int) Fpm::body($request('echo getmypid();'));
        $dying = 'register_shutdown_function(fn () => exit); set_time_limit(60); $locks->withLock($name,
            function () { while (true) { usleep(1_000); } }, watchdog: new Fenceline\Watchdog(2_000));';
        $holder = $request($dying);
        Testbed::until(fn () => $this->holders() !== [], 'the grant');
        posix_kill($pid, SIGPROF);
        $this->assertStringContainsString('Maximum execution time', Fpm::body($holder));
        $this->untilFree();

        $this->locks->acquire($this->name);
        $waiter = $request($dying);
        $this->untilWaiters(1);
        posix_kill($pid, SIGPROF);
        $this->assertStringContainsString('Maximum execution time', Fpm::body($waiter));
        $this->untilWaiters(0);
    }

    public function testShortWorkReusesTwoConnections(): void
    {
        $output = $this->script(self::COUNT_PORTS . <<<'PHP'
            for ($turn = 0; $turn < 20; $turn++) {
                $locks->withLock($name, fn () => null);
            }
            echo count($ports);
            PHP)->output();
        $this->assertSame('2', $output);
    }

    public function testAReleaseThatNginxSendsToAnotherGatewayCostsNoConnection(): void
    {
        $other = $this->anotherGateway();
        $nginx = Testbed::root()->nginx([self::$address, $other->address]);
        $this->afterwards(fn () => $nginx->stop());
        $script = $this->script(self::COUNT_PORTS . <<<'PHP'
            for ($turn = 1; $turn <= 5; $turn++) {
                $locks->withLock($name, fn () => null);
                echo "$turn,"; fgets(STDIN);
            }
            echo count($ports);
            PHP, $nginx->jsonAddress);
        $holds = fn () => self::$gateway->metric('fenceline_holds') + $other->metric('fenceline_holds');
        foreach (range(1, 5) as $turn) {
            $script->printed("$turn,");
            Testbed::until(fn () => $holds() === 0, 'the Hold to end');
            $script->proceed();
        }
        $this->assertMatchesRegularExpression('/^1,2,3,4,5,[23]$/', $script->output());
    }

    public function testBadSettingsAreRefusedByName(): void
    {
        $bad = [
            'ttlMs is a fixed' => fn () => $this->locks->withLock('a', fn () => 1, 1_000, watchdog: new Watchdog()),
            'graceMs' => fn () => new Watchdog(graceMs: -1),
            'maxHoldMs' => fn () => new Watchdog(maxHoldMs: 0),
            'give ttlMs' => fn () => $this->locks->withLocks(array_map(strval(...), range(0, 256)), fn () => 1),
        ];
        foreach ($bad as $named => $call) {
            $this->assertStringStartsWith($named, $this->thrown($call)->getMessage());
        }
    }

    private function withLock(callable $work, ?LockClient $locks = null): mixed
    {
        return ($locks ?? $this->locks)->withLock($this->name, $work, watchdog: new Watchdog(self::TTL_MS));
    }

    /** A rival waits in vain for longer than a lease, in a process of its own, so this one makes no call. */
    private function outlastLease(int $ttlMs = self::TTL_MS): void
    {
        $rival = sprintf('echo $locks->tryAcquire($name, waitMs: %d) ? "granted" : "busy";', $ttlMs + 200);
        $this->assertSame('busy', $this->script($rival)->output());
    }
}

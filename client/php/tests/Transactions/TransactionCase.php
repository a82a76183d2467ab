<?php

declare(strict_types=1);

namespace Fenceline\Tests\Transactions;

use Doctrine\DBAL\Exception\DriverException;
use Fenceline\Doctrine\CommitRefused;
use Fenceline\Exception\DeadlockException;
use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockBusyException;
use Fenceline\LockClient;
use Fenceline\Mode;
use Fenceline\Safeguard;
use Fenceline\Symfony\FencelineLockFactory;
use Fenceline\Symfony\FencelineSemaphoreStore;
use Fenceline\Symfony\FencelineStore;
use Fenceline\Tests\Laravel\Shop;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Script;
use Fenceline\Transactions\Scope;
use Fenceline\Watchdog;
use Illuminate\Support\Facades\App;
use Illuminate\Support\Facades\Cache;
use Symfony\Component\Semaphore\SemaphoreFactory;

/** What every database layer must do, with every way to lock. */
abstract class TransactionCase extends GatewayCase
{
    protected Database $db;

    /** @return class-string<Database> */
    abstract protected function layer(): string;

    /** @return list<string> What the framework logs as a worker goes from one job to the next. */
    abstract protected function betweenJobs(): array;

    protected function setUp(): void
    {
        parent::setUp();
        Shop::boot(['address' => self::$address]);
        $this->db = new ($this->layer())();
        $this->afterwards(static fn () => Scope::current()->endJob());
    }

    public function testALockOutlastsItsTransactionWhichMayTakeItAgainInAnyWay(): void
    {
        foreach ($ways = $this->ways() as $way => $first) {
            $this->db->transaction(function () use ($way, $first, $ways): void {
                $this->db->transaction(fn () => $first($this->db->order(...)));
                foreach ($ways as $again) {
                    $this->assertCount(1, $this->holders(), $way);
                    $again($this->db->order(...));
                }
                $this->assertCount(1, $this->holders(), $way);
            });
            $this->assertSame([], $this->holders(), $way);
        }
        $this->assertSame(count($ways) * (count($ways) + 1), $this->db->orders());
    }

    public function testOnlyTheEndOfTheOutermostTransactionOnEveryConnectionFreesIt(): void
    {
        $other = new ($this->layer())();
        $other->begin();
        $this->db->begin();
        $this->db->begin();
        $this->locks->withLock($this->name, $this->db->order(...));
        foreach ([$this->db->rollBack(...), $this->db->commit(...), $other->rollBack(...)] as $end) {
            $this->assertCount(1, $this->holders());
            $end();
        }
        $this->assertSame([], $this->holders());
    }

    public function testALeaseThatIsLostAfterItsReleaseRollsBack(): void
    {
        $this->needsCommitGuard();
        foreach ($this->ways() as $way) {
            $this->assertRollsBack(fn () => $this->db->transaction(function () use ($way): void {
                $way($this->db->order(...));
                $this->revoke();
            }));
        }
    }

    public function testALeaseThatIsLostRollsBackATransactionInsideIt(): void
    {
        $this->needsCommitGuard();
        foreach ($this->ways() as $way) {
            $this->assertRollsBack(fn () => $way(fn () => $this->db->transaction(function (): void {
                $this->db->order();
                $this->revoke();
            })));
        }
        $this->db->transaction($this->db->order(...));
        $this->assertSame(1, $this->db->orders());
    }

    public function testALeaseThatRanOutRollsBackEvenIfItsLossIsCaughtOrItIsTakenAgain(): void
    {
        $this->needsCommitGuard();
        $this->assertRollsBack(fn () => $this->db->transaction(function (): void {
            $this->thrown(fn () => Cache::lock($this->name, 0.3)->get($this->untilFree(...)));
            Cache::lock($this->name, 60)->get($this->db->order(...));
        }));

        $lease = $this->locks->acquire($this->name, ttlMs: 300);
        $this->untilFree();
        $this->db->begin();
        $this->db->order();
        $this->assertRollsBack($this->db->commit(...), fn () => $this->db->rollBackIfOpen());
        $lease->release();
        $this->db->transaction($this->db->order(...));
        $this->assertSame(1, $this->db->orders());
    }

    public function testALockThatRanOutRollsBackEvenIfItNeedNotOutlastTheTransaction(): void
    {
        $this->needsCommitGuard();
        $this->assertRollsBack(fn () => $this->db->transaction(function (): void {
            ($lock = Cache::lock($this->name, 0.3)->without(Safeguard::OutlastTransaction))->get();
            $this->untilFree();
            $this->db->order();
            $lock->release();
        }));
    }

    public function testALeaseThatAFiberTookGuardsTheTransactionThatKeepsIt(): void
    {
        $this->needsCommitGuard();
        $this->assertRollsBack(fn () => $this->db->transaction(function (): void {
            (new \Fiber(fn () => $this->locks->withLock($this->name, $this->db->order(...))))->start();
            $this->revoke();
        }));
    }

    public function testWithNoGatewayTheClockDecides(): void
    {
        $proxy = $this->proxy();
        (new LockClient($proxy->address, retryMs: 0))->acquire($this->name)->detach(unlessFatal: true);
        $proxy->refuse();
        $this->db->transaction($this->db->order(...));
        $this->assertSame(1, $this->db->orders());
    }

    public function testLocksThatAreMeantToEndGuardNothing(): void
    {
        $this->locks->acquire("$this->name:long", ttlMs: 300, longLived: true);
        Cache::lock('session:' . bin2hex(random_bytes(20)), 0.3)->get();
        Cache::lock("framework/schedule-$this->name", 0.3)->get();
        Cache::lock("$this->name:off", 0.3)->without(Safeguard::CommitGuard)->get();
        ($handedOn = Cache::lock("$this->name:job", 60))->get();
        $handedOn->owner();
        $this->locks->forceRelease("$this->name:job", $handedOn->lease()->fencingToken(), immediate: true);
        ($outOfScope = $this->symfony()->createLock($this->name, 0.3))->acquire();
        $this->untilFree();
        unset($outOfScope);
        $this->db->transaction($this->db->order(...));
        $this->assertSame(1, $this->db->orders());
    }

    public function testWithoutTheSafeguardsALockEndsAtOnceAndNothingRollsBack(): void
    {
        $this->db->transaction(function (): void {
            $this->locks->without(Safeguard::OutlastTransaction)->withLock($this->name, $this->db->order(...));
            $this->assertSame([], $this->holders());
            $this->locks->without(Safeguard::CommitGuard)->withLock($this->name, $this->db->order(...));
            $this->revoke();
        });
        $this->assertSame(2, $this->db->orders());
    }

    public function testACallThatOptsOutDoesNotFreeALockThatIsKeptForEarlierWork(): void
    {
        $this->db->transaction(function (): void {
            $this->locks->withLock($this->name, $this->db->order(...));
            $this->locks->without(Safeguard::OutlastTransaction)->withLock($this->name, fn () => 1);
            $this->assertCount(1, $this->holders());
        });
        $this->assertSame([], $this->holders());
    }

    public function testAWatchdogGoesOnWhileTheTransactionKeepsTheLock(): void
    {
        $this->db->transaction(function (): void {
            $this->locks->withLock($this->name, $this->db->order(...), watchdog: new Watchdog(1_000));
            $this->locks->withLock($this->name, $this->db->order(...), watchdog: new Watchdog(1_000));
            $rival = $this->script('echo $locks->tryAcquire($name, waitMs: 1_500) ? "got it" : "busy";');
            $this->assertSame('busy', $rival->output());
        });
        $this->assertSame([2, []], [$this->db->orders(), $this->holders()]);
    }

    public function testADowngradeAndACooldownWaitForTheEnd(): void
    {
        $reads = fn () => $this
            ->script('echo (int) $locks->tryAcquire($name, mode: Fenceline\Mode::Shared)?->release();')->output();
        $lease = $this->locks->acquire($this->name);
        $this->db->transaction(function () use ($lease, $reads): void {
            $lease->swap(Mode::Shared);
            $this->assertSame('0', $reads());
        });
        $this->assertSame('1', $reads());
        $this->db->transaction(function () use ($lease): void {
            $lease->swap(Mode::Exclusive);
            $lease->swap(Mode::Shared);
            $lease->swap(Mode::Exclusive);
        });
        $this->assertSame('0', $reads());
        $this->db->transaction(function () use ($lease): void {
            $this->assertTrue($lease->release(cooldownMs: 60_000));
            $this->assertNull($this->locks->tryAcquire($this->name));
        });
        $this->assertTrue($this->holders()[0]->getEnding());
    }

    public function testPermitsAreKeptButThePartOfAFailedAttemptIsNot(): void
    {
        $semaphores = new SemaphoreFactory(new FencelineSemaphoreStore($this->locks));
        $this->locks->acquire("$this->name:taken");
        $this->db->transaction(function () use ($semaphores): void {
            $both = [$this->name, "$this->name:taken"];
            $this->thrown(fn () => $this->locks->acquireAll($both, waitMs: 0), LockBusyException::class);
            $this->assertSame([], $this->holders());
            $this->assertTrue($semaphores->createSemaphore($this->name, 3, 2)->acquire());
            $this->assertTrue($semaphores->createSemaphore($this->name, 3, 2)->acquire());
            $this->assertCount(2, $this->holders());
            $this->assertCount(0, $this->locks->inspect("$this->name#gate")->getHolders());
        });
        $this->assertSame([], $this->holders());
    }

    public function testAScriptThatEndsInATransactionFreesItsLocks(): void
    {
        $this->assertSame('', $this->inTransaction('$locks->withLock($name, fn () => 1); exit;')->output());
        $this->assertSame([], $this->holders());
    }

    public function testATransactionThatAJobLeavesOpenIsReportedAndLosesItsLocksAndCannotCommit(): void
    {
        $this->db->begin();
        $this->assertSame([], $this->betweenJobs(), 'it keeps no lock yet');
        $this->db->transaction(fn () => $this->locks->withLock($this->name, $this->db->order(...)));
        $logged = $this->betweenJobs();
        $this->assertSame([], $this->holders());
        $this->assertCount(1, $logged);
        $this->assertStringContainsString("left a transaction open, which kept '$this->name'", $logged[0]);

        $this->locks->withLock($this->name, fn () => 1);
        $this->assertSame([[], []], [$this->holders(), $this->betweenJobs()]);
        try {
            $this->db->commit();
        } catch (CommitRefused | DriverException) {
            $this->db->rollBackIfOpen(); // Laravel's has been rolled back already.
        }
        $this->assertSame(0, $this->db->orders());
    }

    public function testALockThatATransactionKeepsGuardsItPastTheEndOfARequest(): void
    {
        $this->needsCommitGuard();
        $this->assertRollsBack(fn () => $this->db->transaction(function (): void {
            $this->locks->withLock($this->name, $this->db->order(...));
            App::terminate();
            $this->revoke();
        }));
    }

    public function testTheErrorOfAThrottleThatRanOutNamesTheOptOut(): void
    {
        $this->needsCommitGuard();
        Cache::lock($this->name, 0.2)->get();
        $this->untilFree();
        $message = $this->thrown(fn () => $this->db->transaction(fn () => 1), \Exception::class)->getMessage();
        $this->assertStringContainsString("'long_lived'", $message);
        $this->assertStringContainsString('longLived: true', $message);
    }

    public function testASymfonyLockThatWasRevokedGuardsOnlyUntilItsObjectHasGone(): void
    {
        $this->needsCommitGuard();
        $this->assertRollsBack(fn () => $this->db->transaction(function (): void {
            ($lock = $this->symfony()->createLock($this->name))->acquire();
            $this->db->order();
            $this->revoke();
        }));
        $this->db->transaction($this->db->order(...));
        $this->assertSame(1, $this->db->orders());
    }

    public function testADeadlockEndsTheWaitThatIsOutOfOrderAndTheOtherGoesOn(): void
    {
        $outOfOrder = function () use (&$inOrder): void {
            $this->locks->withLock("$this->name:b", $this->db->order(...));
            $inOrder = $this->inTransaction('$locks->withLock($name, fn () => print "a");
                $locks->withLock("$name:b", fn () => print "b");')->printed('a');
            $this->locks->withLock($this->name, fn () => 1, waitMs: 20_000);
        };
        $deadlock = $this->thrown(fn () => $this->db->transaction($outOfOrder), DeadlockException::class);
        $this->assertStringContainsString("keeps '$this->name:b'", $deadlock->getMessage());
        $this->assertSame(['ab', 0], [$inOrder->output(), $this->db->orders()]);
    }

    protected function needsCommitGuard(): void
    {
    }

    protected function inTransaction(string $code): Script
    {
        $boot = Shop::class . '::boot(["address" => $addresses]);';
        $work = "function () use (\$locks, \$name) { $code }";
        return $this->script("$boot (new {$this->layer()}())->transaction($work);");
    }

    protected function assertRollsBack(callable $call, ?callable $then = null): void
    {
        $thrown = $this->thrown($call, \Exception::class);
        $this->assertStringContainsString("'$this->name' ended before the commit", $thrown->getMessage());
        while ($thrown->getPrevious() !== null) {
            $thrown = $thrown->getPrevious();
        }
        $this->assertInstanceOf(LeaseLostException::class, $thrown);
        $then === null || $then();
        $this->assertSame(0, $this->db->orders());
    }

    /** @return array<string, \Closure(callable): mixed> Each runs work under the lock, and doesn't wait for it. */
    private function ways(): array
    {
        $between = static function (bool $isTaken, callable $work, callable $release): void {
            self::assertTrue($isTaken);
            try {
                $work();
            } finally {
                $release();
            }
        };
        $name = $this->name;
        return [
            'withLock' => fn ($work) => $this->locks->withLock($name, fn () => $work(), waitMs: 0),
            'withLocks' => fn ($work) => $this->locks->withLocks([$name], fn () => $work(), 60_000, 0),
            'acquire' => fn ($work) =>
                $between((bool) $lease = $this->locks->tryAcquire($name), $work, $lease->release(...)),
            'a callback' => fn ($work) => Cache::lock($name, 60)->block(0, $work),
            'restoreLock' => fn ($work) => $between(
                Cache::lock($name, 60, $owner = uniqid())->get(),
                $work,
                fn () => Cache::restoreLock($name, $owner)->release(),
            ),
            'Symfony' => fn ($work) =>
                $between(($lock = $this->symfony()->createLock($name))->acquire(), $work, $lock->release(...)),
        ];
    }

    protected function symfony(): FencelineLockFactory
    {
        return new FencelineLockFactory(new FencelineStore($this->locks));
    }
}

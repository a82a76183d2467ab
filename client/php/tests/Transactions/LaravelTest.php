<?php

declare(strict_types=1);

namespace Fenceline\Tests\Transactions;

use Fenceline\Exception\DeadlockException;
use Fenceline\Exception\LockBusyException;
use Fenceline\Mode;
use Fenceline\Status;
use Fenceline\Tests\Laravel\Shop;
use Illuminate\Bus\BatchFactory;
use Illuminate\Bus\DatabaseBatchRepository;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Database\Events\TransactionCommitting;
use Illuminate\Queue\DatabaseQueue;
use Illuminate\Queue\Events\JobProcessing;
use Illuminate\Queue\Events\Looping;
use Illuminate\Queue\Jobs\RedisJob;
use Illuminate\Queue\Jobs\SyncJob;
use Illuminate\Queue\RedisQueue;
use Illuminate\Support\Facades\App;
use Illuminate\Support\Facades\Cache;
use Illuminate\Support\Facades\Event;

final class LaravelTest extends TransactionCase
{
    public function testAThrottleGuardsOnlyItsOwnRequestOrJobButACallbackAlwaysDoes(): void
    {
        $this->needsCommitGuard();
        $queue = (new \ReflectionClass(RedisQueue::class))->newInstanceWithoutConstructor();
        $job = new RedisJob(App::getFacadeRoot(), $queue, '{}', '', 'redis', 'default');
        $ends = [
            fn () => App::terminate(),
            fn () => Event::dispatch(new Looping('redis', 'default')),
            fn () => Event::dispatch(new JobProcessing('redis', $job)),
            fn () => Event::dispatch('Laravel\Octane\Contracts\OperationTerminated'),
        ];
        $order = fn () => $this->db->transaction($this->db->order(...));
        foreach ($ends as $end) {
            $this->assertRollsBack(fn () => Cache::lock($this->name, 60)->get(function () use ($end, $order): void {
                $end();
                $this->revoke();
                $order();
            }));
            Cache::lock($this->name, 0.2)->get();
            $this->untilFree();
            Event::dispatch(new JobProcessing('sync', new SyncJob(App::getFacadeRoot(), '{}', 'sync', 'default')));
            $this->assertRollsBack($order);
            $end();
            $order();
            $this->assertSame(1, $this->db->connection->table('orders')->delete());
        }
    }

    public function testAThrottleThatRanOutDoesNotKeepItsJobInADatabaseQueue(): void
    {
        $this->needsCommitGuard();
        $this->db->connection->statement('CREATE TABLE jobs (id INTEGER)');
        ($jobs = $this->db->connection->table('jobs'))->insert(['id' => 1]);
        Cache::lock($this->name, 0.2)->get();
        $this->untilFree();
        (new DatabaseQueue($this->db->connection, 'jobs'))->deleteReserved('default', 1);
        $this->assertSame(0, $jobs->count());

        $batches = new DatabaseBatchRepository($this->createStub(BatchFactory::class), $this->db->connection, 'jobs');
        $this->assertTrue($batches->transaction(fn () => true));
        $this->assertRollsBack(fn () => $this->db->transaction($this->db->order(...)));
    }

    public function testAHolderThatWasForcedOutCannotFreeTheLockOfTheTransactionThatDidIt(): void
    {
        Shop::boot($store = ['address' => self::$address], $settings = ['app.key' => 'secret']);
        $boot = Shop::class . '::boot(' . var_export($store, true) . ', ' . var_export($settings, true) . ');';
        $old = $this->script($boot . '($lock = Illuminate\Support\Facades\Cache::lock($name, 60))->get(); echo "held";
            fgets(STDIN); echo json_encode([$lock->refresh(), $lock->release()]);')->printed('held');
        (new LaravelDatabase())->transaction(function (): void {
            Cache::lock($this->name)->forceRelease();
            $this->assertTrue(Cache::lock($this->name, 60)->get());
            Cache::lock("$this->name:own", 60)->get();
            Cache::lock("$this->name:own")->forceRelease();
            $this->assertCount(1, $this->locks->inspect("$this->name:own")->getHolders());
        });
        $old->proceed();
        $this->assertSame('held[false,false]', $old->output());
        $this->assertCount(1, $this->holders());
    }

    public function testATransactionDoesNotTakeAgainALeaseThatAnotherProcessCouldStillFree(): void
    {
        Shop::boot($store = ['address' => self::$address]);
        $this->script(Shop::class . '::boot(' . var_export($store, true) . ');
            Illuminate\Support\Facades\Cache::lock($name, 60, "me")->get(); echo "held";')->printed('held');
        $this->expectExceptionMessage("has released another process's lease");
        (new LaravelDatabase())->transaction(function (): void {
            $this->assertTrue(Cache::restoreLock($this->name, 'me')->release());
            Cache::lock($this->name, 60)->get();
        });
    }

    public function testALockThatAnotherProcessHasExtendedStillHolds(): void
    {
        Cache::lock($this->name, 1, 'me')->get(function (): void {
            Cache::restoreLock($this->name, 'me')->refresh(60);
            $this->locks->acquire("$this->name:clock", ttlMs: 1_000, longLived: true);
            $this->locks->acquire("$this->name:clock");
            $this->db->transaction($this->db->order(...));
        });
        $this->assertSame(1, $this->db->orders());
    }

    public function testTheLockIsFreeWhenAnAfterCommitCallbackRuns(): void
    {
        $work = function () use (&$holders): void {
            Cache::lock($this->name, 60)->get($this->db->order(...));
            $this->db->connection->afterCommit(function () use (&$holders): void {
                $holders[] = $this->holders();
            });
        };
        $this->db->transaction($work);
        $this->db->transaction(fn () => $this->db->transaction($work));
        $this->assertSame([[], []], $holders);
    }

    public function testALockThatWasHandedOnOrTakenAnewLeavesLaterTransactionsAlone(): void
    {
        ($lock = Cache::lock($this->name, 1))->get();
        $lock->owner();
        unset($lock);
        $this->untilFree();
        $this->db->transaction($this->db->order(...));
        Cache::lock($this->name, 60)->get();
        $this->revoke();
        Cache::lock($this->name, 60)->get(fn () => $this->db->transaction($this->db->order(...)));
        $this->assertSame(2, $this->db->orders());
    }

    public function testOnlyTheNewOwnerCanRestoreALockThatWasTakenAgain(): void
    {
        $this->db->transaction(function (): void {
            Cache::lock($this->name, 600, 'old')->get(fn () => 1);
            $chosen = $this->thrown(fn () => $this->locks->acquire($this->name, leaseToken: str_repeat('t', 16)));
            $this->assertSame(Status::FailedPrecondition, $chosen->status);
            $this->assertTrue(Cache::lock($this->name, 60, 'new')->get());
            $this->assertFalse(Cache::lock($this->name, 60)->get());
        });
        $this->assertLessThanOrEqual(60_000, $this->holders()[0]->getRemainingMs());
        $release = fn (string $owner) => Cache::restoreLock($this->name, $owner)->release();
        $this->assertSame([false, true], [$release('old'), $release('new')]);
    }

    public function testTheTransactionOfRefreshDatabaseDoesNotCount(): void
    {
        $events = $this->db->connection->getEventDispatcher();
        $this->db->connection->unsetEventDispatcher();
        $this->db->begin();
        $this->db->connection->setEventDispatcher($events);

        Cache::lock($this->name, 60)->get(fn () => 1);
        $this->assertSame([], $this->holders());
        $this->assertRollsBack(fn () => $this->db->transaction(function (): void {
            Cache::lock($this->name, 60)->get($this->db->order(...));
            $this->revoke();
        }));
        $this->db->transaction(fn () => Cache::lock($this->name, 60)->get($this->db->order(...)));
        $this->assertSame([[], 1], [$this->holders(), $this->db->orders()]);
    }

    public function testALockIsFreedAfterAConnectionThatEndedWithNoEvent(): void
    {
        $this->db->begin();
        Cache::lock($this->name, 60)->get($this->db->order(...));
        $this->db->connection->disconnect();
        App::terminate();
        $this->assertSame([], $this->holders());
    }

    public function testACommitThatFailsFreesTheLockAtOnce(): void
    {
        $this->needsLaravel13();
        array_map($sql = $this->db->connection->statement(...), Database::CHECKED_AT_COMMIT);
        $work = fn () => $this->locks->withLock($this->name, fn () => $sql('INSERT INTO lines VALUES (1, 7)'));
        $this->thrown(fn () => $this->db->transaction($work), \PDOException::class);
        $this->assertSame([], $this->holders());
    }

    public function testAConnectionThatBreaksFreesTheLockAtOnce(): void
    {
        $this->needsLaravel13();
        $this->db->connection->setPdo(new class ('sqlite::memory:') extends \PDO {
            public function rollBack(): bool
            {
                throw new \PDOException('server has gone away');
            }
        });
        $work = fn () => $this->locks->withLock($this->name, fn () => throw new \PDOException('server has gone away'));
        $this->thrown(fn () => $this->db->transaction($work), \PDOException::class);
        $this->assertSame([], $this->holders());
    }

    public function testTheJobAfterOneThatLeftATransactionOpenCommits(): void
    {
        $this->db->begin();
        $this->db->begin();
        Cache::lock("laravel-queue-overlap:$this->name")->get($this->db->order(...));
        $this->betweenJobs();
        $this->db->transaction($this->db->order(...));
        $this->assertSame([0, 1], [$this->db->connection->transactionLevel(), $this->db->orders()]);
    }

    public function testALockThatRanOutGuardsUntilItIsReleasedInAnyWayButNotByARivalThatFailed(): void
    {
        $this->needsCommitGuard();
        $order = fn () => $this->db->transaction($this->db->order(...));
        Cache::lock($this->name, 0.2)->get();
        $next = $this->script('$locks->acquire($name); echo "held"; fgets(STDIN);')->printed('held');
        $this->assertSame([false, false], [($rival = Cache::lock($this->name, 60))->get(), $rival->release()]);
        $this->assertRollsBack($order);
        $next->output();
        Cache::lock($this->name)->forceRelease();
        $order();
        $this->assertSame(1, $this->db->orders());
    }

    public function testLaravelRunsADeadlockedTransactionAgain(): void
    {
        $attempts = 0;
        $this->db->connection->transaction(function () use (&$attempts, &$inOrder): void {
            Cache::lock("$this->name:b", 60)->block(20, $this->db->order(...));
            if (++$attempts === 1) {
                $inOrder = $this->inTransaction('$locks->withLock($name, fn () => print "a");
                    $locks->withLock("$name:b", fn () => print "b");')->printed('a');
            }
            Cache::lock($this->name, 60)->block(20, $this->db->order(...));
        }, 2);
        $this->assertSame([2, 2, 'ab'], [$attempts, $this->db->orders(), $inOrder->output()]);
    }

    public function testASlowHolderIsNoDeadlock(): void
    {
        $this->inTransaction('$locks->acquire($name); $locks->acquire("$name:c"); echo "held"; fgets(STDIN);')
            ->printed('held');
        $this->db->transaction(function (): void {
            $this->locks->withLock("$this->name:b", fn () => 1);
            // Out of order, but nobody waits for this transaction.
            $this->thrown(fn () => $this->locks->acquire($this->name, waitMs: 3_000), LockBusyException::class);
            $this->script('$locks->acquire("$name:b");');
            // Somebody does, but the order is right.
            $this->thrown(fn () => $this->locks->acquire("$this->name:c", waitMs: 2_000), LockBusyException::class);
        });
    }

    public function testOfTwoReadersThatBothWantToWriteOneGoesOn(): void
    {
        $newer = function () use (&$older): void {
            $older = $this->inTransaction('$locks->withLock($name, fn () => print "r", mode: Fenceline\Mode::Shared);
                fgets(STDIN); $locks->withLock($name, fn () => print "w");')->printed('r');
            $this->locks->withLock($this->name, fn () => $older->proceed(), mode: Mode::Shared);
            $this->locks->withLock($this->name, fn () => 1);
        };
        $this->thrown(fn () => $this->db->transaction($newer), DeadlockException::class);
        $this->assertSame('rw', $older->output());
    }

    protected function betweenJobs(): array
    {
        $logged = [];
        $handler = App::instance(ExceptionHandler::class, $this->createStub(ExceptionHandler::class));
        $handler->method('report')->willReturnCallback(static function (\Throwable $error) use (&$logged): void {
            $logged[] = $error->getMessage();
        });
        Event::dispatch(new Looping('redis', 'default'));
        return $logged;
    }

    protected function layer(): string
    {
        return LaravelDatabase::class;
    }

    protected function needsCommitGuard(): void
    {
        class_exists(TransactionCommitting::class) || $this->markTestSkipped('Laravel 8 has no event before a commit');
    }

    private function needsLaravel13(): void
    {
        version_compare(App::version(), '13', '>=') || $this->markTestSkipped('this Laravel gives no sign of it');
    }
}

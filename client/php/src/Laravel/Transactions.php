<?php

declare(strict_types=1);

namespace Fenceline\Laravel;

use Fenceline\Exception\LockException;
use Fenceline\Transactions\Scope;
use Fenceline\Transactions\Transaction;
use Illuminate\Bus\DatabaseBatchRepository;
use Illuminate\Contracts\Container\Container;
use Illuminate\Contracts\Database\ConcurrencyErrorDetector;
use Illuminate\Database\Connection;
use Illuminate\Database\Events;
use Illuminate\Queue\DatabaseQueue;

/**
 * @internal Follows the transactions of Laravel's connections.
 *
 * RefreshDatabase begins its transaction without an event. The application's, one level down, then counts as outermost.
 */
final class Transactions
{
    /** @var \WeakMap<Connection, array{Transaction, int}> With the level that each has. */
    private readonly \WeakMap $outermost;

    public function __construct(private readonly Container $app)
    {
        $events = $app['events'];
        $this->outermost = new \WeakMap();
        $events->listen(Events\TransactionBeginning::class, fn ($event) => $this->began($event->connection));
        $events->listen(Events\TransactionCommitting::class, fn ($event) => $this->committing($event->connection));
        $events->listen(Events\TransactionCommitted::class, fn ($event) => $this->committed($event->connection));
        $events->listen(Events\TransactionRolledBack::class, fn ($event) => $this->rolledBack($event->connection));
        // No event tells of a commit that failed, but Laravel then asks this service whether to try again.
        $app->beforeResolving(ConcurrencyErrorDetector::class, self::settle(...));
    }

    private function began(Connection $connection): void
    {
        $level = $connection->transactionLevel();
        [$earlier, $itsLevel] = $this->outermost[$connection] ?? [null, PHP_INT_MAX];
        if ($level > $itsLevel && $earlier->isOpen()) {
            $this->settleBeforeCallbacks($itsLevel); // A savepoint's callbacks run before those of its transaction.
            return;
        }
        $earlier?->end(); // After a failed commit or a lost connection, there was no event.
        $weak = \WeakReference::create($connection);
        $isOpen = static fn () => ($weak->get()?->transactionLevel() ?? 0) >= $level;
        $rollBack = static fn () => $weak->get()?->rollBack($level - 1);
        $this->outermost[$connection] = [Transaction::begin($isOpen, $rollBack), $level];
        $this->settleBeforeCallbacks($level);
    }

    /** The application's own callbacks may dispatch a job that wants the lock. A broken connection runs only these. */
    private function settleBeforeCallbacks(int $outermostLevel): void
    {
        if ($outermostLevel === 1 && $this->app->bound('db.transactions')) {
            ($manager = $this->app['db.transactions'])->addCallback(self::settle(...));
            if (method_exists($manager, 'addCallbackForRollback')) {
                $manager->addCallbackForRollback(self::settle(...));
            }
        }
    }

    private static function settle(): void
    {
        Scope::current()->settle();
    }

    private function committing(Connection $connection): void
    {
        try {
            ($this->outermost[$connection][0] ?? null)?->checkCommit();
        } catch (LockException $failure) {
            if (!self::isQueuesOwn()) {
                $connection->rollBack(0); // Laravel would leave it open.
                throw $failure;
            }
        }
    }

    /** The queue records a job's end before any event tells of it. If that failed, the job would run twice. */
    private static function isQueuesOwn(): bool
    {
        $classes = array_column(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS), 'class');
        $callers = array_slice($classes, (int) array_search(Connection::class, $classes, true));
        $caller = current(array_filter($callers, static fn (string $each) => !is_a($each, Connection::class, true)));
        return in_array($caller, [DatabaseQueue::class, DatabaseBatchRepository::class], true);
    }

    private function committed(Connection $connection): void
    {
        [$transaction, $level] = $this->outermost[$connection] ?? [null, 0];
        try {
            // Under RefreshDatabase nothing comes before the commit. But nothing was committed, so it can be undone.
            if ($level > 1 && $connection->transactionLevel() < $level) {
                unset($this->outermost[$connection]);
                $transaction->checkCommit();
            }
        } catch (LockException $failure) {
            $connection->getPdo()->exec($connection->getQueryGrammar()->compileSavepointRollBack("trans$level"));
            throw $failure;
        } finally {
            self::settle();
        }
    }

    private function rolledBack(Connection $connection): void
    {
        if ($connection->transactionLevel() < ($this->outermost[$connection][1] ?? 0)) {
            unset($this->outermost[$connection]);
        }
        self::settle();
    }
}

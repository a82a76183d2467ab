<?php

declare(strict_types=1);

namespace Fenceline\Transactions;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockException;
use Fenceline\Internal\LeaseCalls;
use Fenceline\Internal\OwnLeases;
use Fenceline\Internal\Shutdown;
use Fenceline\Internal\SoleLease;
use Fenceline\LockClient;
use Fenceline\Safeguard;

/** @internal This process's open transactions, and what waits for their end. */
final class Scope
{
    private static ?self $current = null;

    public readonly Guards $guards;
    public readonly KeptLeases $kept;
    private readonly int $pid;
    /** @var array<Transaction> */
    private array $open = [];
    /** @var array<string, array{list<Transaction>, list<\Closure>}> Grouped by the transactions that they wait for. */
    private array $postponed = [];

    private function __construct()
    {
        $this->pid = (int) getmypid();
        $this->guards = new Guards($this);
        $this->kept = new KeptLeases($this);
        SoleLease::handOver($this->guards);
    }

    /** A forked child starts with nothing, since the leases are its parent's. */
    public static function current(): self
    {
        return self::$current?->pid === getmypid() ? self::$current : self::$current = new self();
    }

    /** Whether the caller runs in that fiber or coroutine. The main program includes all of them. */
    public static function covers(string $coroutine): bool
    {
        return $coroutine === OwnLeases::MAIN || $coroutine === OwnLeases::coroutine();
    }

    public function add(Transaction $transaction): void
    {
        $this->settle();
        $this->open[] = $transaction;
    }

    /** @return list<Transaction> The caller's, on every connection. */
    public function transactions(): array
    {
        return array_values(array_filter($this->open, static fn ($each) => $each->coversCaller() && $each->isOpen()));
    }

    /** Whether the end of this lease must wait for a transaction. */
    public function keeps(LeaseCalls $calls): bool
    {
        return $calls->has(Safeguard::OutlastTransaction) && $this->transactions() !== [];
    }

    /** Runs $action once all the transactions that the caller has now have ended. */
    public function postpone(\Closure $action): void
    {
        $transactions = $this->transactions();
        foreach ($transactions as $transaction) {
            $transaction->keepsLocks = true;
        }
        $key = implode(',', array_map(spl_object_id(...), $transactions));
        $this->postponed[$key][0] = $transactions;
        $this->postponed[$key][1][] = $action;
        Shutdown::register();
    }

    /** Lets none of the caller's transactions commit. */
    public function doom(LockException $cause): void
    {
        foreach ($this->transactions() as $transaction) {
            $transaction->doom($cause);
        }
    }

    /** Does what has waited for transactions that have ended. */
    public function settle(): void
    {
        $isOpen = static fn (Transaction $each) => $each->isOpen();
        $this->open = array_filter($this->open, $isOpen);
        $due = array_filter($this->postponed, static fn (array $group) => array_filter($group[0], $isOpen) === []);
        $this->postponed = array_diff_key($this->postponed, $due);
        foreach (array_merge(...array_column($due, 1)) as $action) {
            try {
                $action();
            } catch (LockException) {
                continue; // The transaction's own outcome matters more, and a release is sent again later.
            }
        }
    }

    /** A request or job has ended. The locks that it has left to run out don't guard the next one. */
    public function endJob(): void
    {
        $this->settle();
        $this->guards->dropAllButCallbacksAndKept();
    }

    /**
     * A worker is between two jobs, so a transaction that is still open would keep its locks for ever.
     *
     * @param \Closure(LockException): void $report
     */
    public function betweenJobs(\Closure $report): void
    {
        $this->endJob();
        $leaked = array_filter($this->transactions(), static fn (Transaction $each) => $each->keepsLocks);
        if ($leaked !== []) {
            $name = ($this->kept->all()[0] ?? null)?->calls->name;
            $leak = new LeaseLostException(
                'a job or request has left a transaction open, which kept ' . ($name === null ? 'a lock' : "'$name'")
                . ". Its locks are now free, and it can't commit. If it is meant to stay open, list"
                . " outlast_transaction in the store's 'without'",
            );
            array_map(static fn (Transaction $each) => $each->abandon($leak), $leaked);
            $report($leak);
        }
        LockClient::resendReleases();
    }

    /** The script ends, and frees its locks. So a destructor must not commit what was done under them. */
    public function endScript(): void
    {
        array_map(static fn (Transaction $each) => $each->end(), $this->open);
        $this->settle();
    }
}

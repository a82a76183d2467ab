<?php

declare(strict_types=1);

namespace Fenceline\Doctrine;

use Fenceline\Exception\LockException;
use Fenceline\Transactions\Transaction;

/** @internal For a driver's connection. That sees only outermost transactions: savepoints are statements to it. */
trait FollowsTransactions
{
    private ?Transaction $transaction = null;
    private bool $wasRefused = false;

    /** DBAL closes a connection by letting go of it. */
    public function __destruct()
    {
        $this->transaction?->end();
    }

    private function followBegin(): bool
    {
        $hasBegun = parent::beginTransaction() ?? true;
        [$this->transaction, $this->wasRefused] = [Transaction::begin(static fn () => true), false];
        return $hasBegun;
    }

    private function followCommit(): bool
    {
        try {
            $this->transaction?->checkCommit();
            return parent::commit() ?? true;
        } catch (LockException $cause) {
            $this->wasRefused = true;
            parent::rollBack();
            throw new CommitRefused($cause);
        } finally {
            $this->transaction?->end();
        }
    }

    private function followRollBack(): bool
    {
        try {
            // DBAL 3 rolls back after a commit that failed.
            return $this->wasRefused || (parent::rollBack() ?? true);
        } finally {
            $this->transaction?->end();
        }
    }
}

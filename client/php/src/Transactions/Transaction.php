<?php

declare(strict_types=1);

namespace Fenceline\Transactions;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockException;
use Fenceline\Internal\OwnLeases;

/** @internal An outermost database transaction. A database layer's hook calls begin(), checkCommit() and end(). */
final class Transaction
{
    public readonly string $coroutine;
    public bool $keepsLocks = false;
    private ?LockException $doom = null;
    private bool $hasEnded = false;
    /** It may still be open in the database, as after a commit that failed. */
    private bool $hasFreedLocks = false;

    private function __construct(private readonly \Closure $isOpen, private readonly ?\Closure $rollBack)
    {
        $this->coroutine = OwnLeases::coroutine();
    }

    /**
     * @param \Closure(): bool $isOpen Asks the connection, since one that breaks or is closed reports no end.
     * @param ?\Closure(): void $rollBack Null if the database layer would not notice it, and so would go on writing.
     */
    public static function begin(\Closure $isOpen, ?\Closure $rollBack = null): self
    {
        Scope::current()->add($transaction = new self($isOpen, $rollBack));
        return $transaction;
    }

    /** @throws LockException The hook must roll back. */
    public function checkCommit(): void
    {
        $failure = $this->doom ?? ($this->hasFreedLocks
            ? new LeaseLostException('the locks that this transaction kept have been freed, so it is rolled back')
            : Scope::current()->guards->findLoss());
        if ($failure !== null) {
            throw $failure;
        }
    }

    public function end(): void
    {
        [$this->hasEnded, $this->hasFreedLocks] = [true, $this->keepsLocks];
        Scope::current()->settle();
    }

    /** Nobody is left to end it. */
    public function abandon(LockException $cause): void
    {
        $this->doom($cause);
        try {
            $this->rollBack?->__invoke();
        } catch (\PDOException) {
            return; // The connection has broken, and the transaction with it.
        } finally {
            $this->end();
        }
    }

    public function isOpen(): bool
    {
        $this->hasEnded = $this->hasEnded || !($this->isOpen)();
        return !$this->hasEnded;
    }

    public function coversCaller(): bool
    {
        return Scope::covers($this->coroutine);
    }

    public function doom(LockException $cause): void
    {
        $this->doom ??= $cause;
    }
}

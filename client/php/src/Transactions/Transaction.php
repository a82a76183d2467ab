<?php

declare(strict_types=1);

namespace Fenceline\Transactions;

use Fenceline\Exception\LockException;
use Fenceline\Internal\OwnLeases;

/** @internal An outermost database transaction. A database layer's hook calls begin(), checkCommit() and end(). */
final class Transaction
{
    public readonly string $coroutine;
    private ?LockException $doom = null;
    private bool $hasEnded = false;

    private function __construct(private readonly \Closure $isOpen)
    {
        $this->coroutine = OwnLeases::coroutine();
    }

    /** @param \Closure(): bool $isOpen Asks the connection, since one that breaks or is closed reports no end. */
    public static function begin(\Closure $isOpen): self
    {
        Scope::current()->add($transaction = new self($isOpen));
        return $transaction;
    }

    /** @throws LockException The hook must roll back. */
    public function checkCommit(): void
    {
        $failure = $this->doom ?? Scope::current()->guards->findLoss();
        if ($failure !== null) {
            throw $failure;
        }
    }

    public function end(): void
    {
        $this->hasEnded = true;
        Scope::current()->settle();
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

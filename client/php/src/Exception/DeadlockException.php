<?php

declare(strict_types=1);

namespace Fenceline\Exception;

use Fenceline\Status;

/** A wait inside a transaction looked like a deadlock. That transaction can't commit: roll it back, and try again. */
final class DeadlockException extends LockException
{
    public function __construct(string $name, string $cycle)
    {
        // By these first two words, Laravel knows that it may run the transaction again.
        parent::__construct("deadlock detected while waiting for '$name': $cycle", Status::Aborted);
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Exception;

use Fenceline\Status;

/** The lease has ended, or may have: stop the guarded work. */
final class LeaseLostException extends LockException
{
    /** @param ?\Throwable $cause The last failure to renew the lease. */
    public function __construct(string $message, ?\Throwable $cause = null)
    {
        parent::__construct($cause === null ? $message : "$message: {$cause->getMessage()}", Status::NotFound, $cause);
    }
}

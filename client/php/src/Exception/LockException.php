<?php

declare(strict_types=1);

namespace Fenceline\Exception;

use Fenceline\Status;

/** Every failure of the client. Those that callers act on have subclasses. */
class LockException extends \RuntimeException
{
    public function __construct(string $message, public readonly Status $status, ?\Throwable $previous = null)
    {
        parent::__construct($message, $status->value, $previous);
    }

    public static function invalid(string $message): self
    {
        return new self($message, Status::InvalidArgument);
    }

    public static function of(Status $status, string $message): self
    {
        return match ($status) {
            Status::Aborted => new LockBusyException($message),
            Status::NotFound => new LeaseLostException($message),
            Status::Unavailable, Status::DeadlineExceeded => new UnavailableException($message),
            default => new self($message, $status),
        };
    }
}

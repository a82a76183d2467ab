<?php

declare(strict_types=1);

namespace Fenceline;

/** Why a call failed: gRPC's status codes. */
enum Status: int
{
    case Cancelled = 1;
    case Unknown = 2;
    case InvalidArgument = 3;
    case DeadlineExceeded = 4;
    case NotFound = 5;
    case AlreadyExists = 6;
    case PermissionDenied = 7;
    case ResourceExhausted = 8;
    case FailedPrecondition = 9;
    case Aborted = 10;
    case OutOfRange = 11;
    case Unimplemented = 12;
    case Internal = 13;
    case Unavailable = 14;
    case DataLoss = 15;
    case Unauthenticated = 16;

    /** @internal From the code in a gateway's JSON, such as "not_found". */
    public static function ofCode(string $code): self
    {
        $name = $code === 'canceled' ? 'Cancelled' : str_replace('_', '', ucwords($code, '_'));
        return array_column(self::cases(), null, 'name')[$name] ?? self::Unknown;
    }

    /** @internal From the HTTP status of an answer that is not the gateway's own. */
    public static function ofProxy(int $httpStatus): self
    {
        return match ($httpStatus) {
            200, 408, 429, 502, 503, 504 => self::Unavailable,
            401 => self::Unauthenticated,
            403 => self::PermissionDenied,
            404 => self::Unimplemented,
            default => self::Unknown,
        };
    }
}

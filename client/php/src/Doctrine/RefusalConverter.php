<?php

declare(strict_types=1);

namespace Fenceline\Doctrine;

use Doctrine\DBAL\Driver;
use Doctrine\DBAL\Driver\API\ExceptionConverter;
use Doctrine\DBAL\Exception\DriverException;
use Doctrine\DBAL\Exception\TransactionRolledBack;
use Doctrine\DBAL\Query;

/** @internal After other exceptions, transactional() rolls back again, and that error hides the cause. */
final class RefusalConverter implements ExceptionConverter
{
    public function __construct(private readonly ExceptionConverter $others)
    {
    }

    public function convert(Driver\Exception $exception, ?Query $query): DriverException
    {
        return $exception instanceof CommitRefused && class_exists(TransactionRolledBack::class)
            ? new TransactionRolledBack($exception, $query)
            : $this->others->convert($exception, $query);
    }
}

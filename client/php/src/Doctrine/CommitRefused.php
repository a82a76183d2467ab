<?php

declare(strict_types=1);

namespace Fenceline\Doctrine;

use Doctrine\DBAL\Driver;
use Fenceline\Exception\LockException;

/** The commit guard has rolled the transaction back. DBAL 4 wraps this in its TransactionRolledBack. */
final class CommitRefused extends \RuntimeException implements Driver\Exception
{
    public function __construct(LockException $cause)
    {
        parent::__construct($cause->getMessage(), 0, $cause);
    }

    /** The standard's "transaction rollback". */
    public function getSQLState(): string
    {
        return '40000';
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Doctrine;

use Doctrine\DBAL\Driver;
use Doctrine\DBAL\Driver\API\ExceptionConverter;
use Doctrine\DBAL\Driver\Middleware\AbstractConnectionMiddleware;
use Doctrine\DBAL\Driver\Middleware\AbstractDriverMiddleware;
use Doctrine\DBAL\ServerVersionProvider;

/** Ties locks to the transactions of a DBAL connection. FencelineBundle adds it to every connection. */
final class TransactionMiddleware implements Driver\Middleware
{
    public function wrap(Driver $driver): Driver
    {
        return new class ($driver) extends AbstractDriverMiddleware {
            public function connect(#[\SensitiveParameter] array $params): Driver\Connection
            {
                return (new TransactionMiddleware())->follow(parent::connect($params));
            }

            public function getExceptionConverter(): ExceptionConverter
            {
                return new RefusalConverter(parent::getExceptionConverter());
            }
        };
    }

    /** @internal These methods return nothing in DBAL 4, and a bool in DBAL 3. */
    public function follow(Driver\Connection $connection): Driver\Connection
    {
        if (interface_exists(ServerVersionProvider::class)) {
            return new class ($connection) extends AbstractConnectionMiddleware {
                use FollowsTransactions;

                public function beginTransaction(): void
                {
                    $this->followBegin();
                }

                public function commit(): void
                {
                    $this->followCommit();
                }

                public function rollBack(): void
                {
                    $this->followRollBack();
                }
            };
        }
        return new class ($connection) extends AbstractConnectionMiddleware {
            use FollowsTransactions {
                followBegin as public beginTransaction;
                followCommit as public commit;
                followRollBack as public rollBack;
            }
        };
    }
}

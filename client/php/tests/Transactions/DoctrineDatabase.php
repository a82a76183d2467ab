<?php

declare(strict_types=1);

namespace Fenceline\Tests\Transactions;

use Doctrine\DBAL\Configuration;
use Doctrine\DBAL\Connection;
use Doctrine\DBAL\DriverManager;
use Fenceline\Doctrine\TransactionMiddleware;

final class DoctrineDatabase implements Database
{
    public readonly Connection $connection;

    public function __construct()
    {
        class_exists(Connection::class) || require_once 'Doctrine/DBAL/autoload.php';
        ($settings = new Configuration())->setMiddlewares([new TransactionMiddleware()]);
        $this->connection = DriverManager::getConnection(['driver' => 'pdo_sqlite', 'memory' => true], $settings);
        if (!$this->connection->getNestTransactionsWithSavepoints()) {
            $this->connection->setNestTransactionsWithSavepoints(true);
        }
        $this->connection->executeStatement('CREATE TABLE orders (id INTEGER)');
    }

    public function transaction(\Closure $work): void
    {
        $this->connection->transactional(static fn () => $work());
    }

    public function begin(): void
    {
        $this->connection->beginTransaction();
    }

    public function commit(): void
    {
        $this->connection->commit();
    }

    public function rollBack(): void
    {
        $this->connection->rollBack();
    }

    public function rollBackIfOpen(): void
    {
        $this->connection->isTransactionActive() && $this->connection->rollBack();
    }

    public function order(): void
    {
        $this->connection->executeStatement('INSERT INTO orders VALUES (1)');
    }

    public function orders(): int
    {
        return (int) $this->connection->fetchOne('SELECT count(*) FROM orders');
    }
}

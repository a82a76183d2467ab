<?php

declare(strict_types=1);

namespace Fenceline\Tests\Transactions;

use Illuminate\Database\Connection;
use Illuminate\Support\Facades\Config;
use Illuminate\Support\Facades\DB;

final class LaravelDatabase implements Database
{
    public readonly Connection $connection;

    public function __construct()
    {
        Config::set('database.connections.' . $name = uniqid(), ['driver' => 'sqlite', 'database' => ':memory:']);
        $this->connection = DB::connection($name);
        $this->connection->statement('CREATE TABLE orders (id INTEGER)');
    }

    public function transaction(\Closure $work): void
    {
        $this->connection->transaction(static fn () => $work());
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
        $this->connection->rollBack();
    }

    public function order(): void
    {
        $this->connection->insert('INSERT INTO orders VALUES (1)');
    }

    public function orders(): int
    {
        return $this->connection->table('orders')->count();
    }
}

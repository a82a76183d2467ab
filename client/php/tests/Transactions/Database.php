<?php

declare(strict_types=1);

namespace Fenceline\Tests\Transactions;

/** One new connection, to a SQLite database with a table of orders. */
interface Database
{
    public function transaction(\Closure $work): void;

    public function begin(): void;

    public function commit(): void;

    public function rollBack(): void;

    public function rollBackIfOpen(): void;

    public function order(): void;

    public function orders(): int;
}

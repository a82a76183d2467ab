<?php

declare(strict_types=1);

namespace Fenceline\Tests\Transactions;

/** One new connection, to a SQLite database with a table of orders. */
interface Database
{
    /** After these, a line whose parent doesn't exist makes the commit fail. */
    public const CHECKED_AT_COMMIT = [
        'PRAGMA foreign_keys = ON',
        'CREATE TABLE lines (id INTEGER PRIMARY KEY, parent REFERENCES lines DEFERRABLE INITIALLY DEFERRED)',
    ];

    public function transaction(\Closure $work): void;

    public function begin(): void;

    public function commit(): void;

    public function rollBack(): void;

    public function rollBackIfOpen(): void;

    public function order(): void;

    public function orders(): int;
}

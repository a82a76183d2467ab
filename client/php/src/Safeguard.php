<?php

declare(strict_types=1);

namespace Fenceline;

use Fenceline\Exception\LockException;

/** The rules that tie locks to database transactions. All are on, unless LockClient::without() turns one off. */
enum Safeguard: string
{
    /** A lock that is released inside a transaction stays taken until that transaction ends. */
    case OutlastTransaction = 'outlast_transaction';
    /** A lost lease rolls back the transaction that runs under it. */
    case CommitGuard = 'commit_guard';
    /** A wait that looks like a deadlock between transactions ends in seconds. */
    case DeadlockCheck = 'deadlock_check';

    /**
     * @internal Reads a store's `without` setting.
     * @param string|list<string|self> $setting In a list, or separated by commas.
     * @return list<self>
     */
    public static function listed(string|array $setting): array
    {
        $parse = static fn (string|self $each) => $each instanceof self ? $each : self::tryFrom(strtolower(trim($each)))
            ?? throw LockException::invalid("'without' takes " . implode(', ', array_column(self::cases(), 'value')));
        $names = is_array($setting) ? $setting : preg_split('/[\s,]+/', $setting, flags: PREG_SPLIT_NO_EMPTY);
        return array_map($parse, array_values($names));
    }
}

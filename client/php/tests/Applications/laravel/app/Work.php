<?php

declare(strict_types=1);

namespace App;

use Illuminate\Support\Facades\Cache;

/** What every task, command and job does: it counts its runs, and may run this application again meanwhile. */
final class Work
{
    public static function run(string $kind): void
    {
        Cache::increment($kind);
        if ($meanwhile = getenv('MEANWHILE')) {
            [$arguments, $environment] = json_decode($meanwhile, true);
            another($arguments, ['MEANWHILE' => '', ...$environment]);
        }
    }

    /** Runs a command, and returns how often that kind of work has run so far. */
    public static function after(string $kind, array $arguments, array $environment = [], ?array $meanwhile = null): int
    {
        another($arguments, [...$environment, 'MEANWHILE' => $meanwhile === null ? '' : json_encode($meanwhile)]);
        return (int) Cache::get($kind);
    }
}

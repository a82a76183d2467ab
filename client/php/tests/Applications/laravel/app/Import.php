<?php

declare(strict_types=1);

namespace App;

use Illuminate\Console\Command;
use Illuminate\Contracts\Console\Isolatable;

final class Import extends Command implements Isolatable
{
    protected $signature = 'import';

    public function handle(): void
    {
        Work::run('command');
    }
}

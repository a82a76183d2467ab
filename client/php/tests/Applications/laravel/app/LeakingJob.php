<?php

declare(strict_types=1);

namespace App;

use Illuminate\Support\Facades\Cache;
use Illuminate\Support\Facades\DB;

final class LeakingJob extends Job
{
    public function handle(): void
    {
        DB::beginTransaction();
        Cache::put('levels', [...Cache::get('levels', []), DB::transactionLevel()], 60);
    }
}

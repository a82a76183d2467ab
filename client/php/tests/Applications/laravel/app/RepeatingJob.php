<?php

declare(strict_types=1);

namespace App;

use Illuminate\Contracts\Queue\ShouldBeUniqueUntilProcessing;

final class RepeatingJob extends Job implements ShouldBeUniqueUntilProcessing
{
    public function handle(): void
    {
        parent::handle();
        self::dispatch();
    }
}

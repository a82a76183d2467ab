<?php

declare(strict_types=1);

namespace App;

use Illuminate\Contracts\Queue\ShouldBeUnique;

final class UniqueJob extends Job implements ShouldBeUnique
{
}

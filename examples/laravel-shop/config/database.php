<?php

declare(strict_types=1);

return ['default' => 'shop', 'connections' => ['shop' => ['url' => env('DB_URL')]]];

<?php

declare(strict_types=1);

return [
    'env' => 'production',
    'timezone' => 'UTC',
    'locale' => 'en',
    'key' => env('APP_KEY'),
    'maintenance' => ['driver' => 'file'],
];

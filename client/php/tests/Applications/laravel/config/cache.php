<?php

declare(strict_types=1);

return [
    'default' => env('CACHE_STORE'),
    'prefix' => env('CACHE_PREFIX'),
    'stores' => [
        'redis' => ['driver' => 'redis', 'connection' => 'cache', 'lock_connection' => 'locks'],
        'fenceline' => [
            'driver' => 'fenceline',
            'values' => 'redis',
            'address' => env('LOCK_ADDRESS'),
            'lock_prefix' => env('LOCK_PREFIX'),
        ],
    ],
];

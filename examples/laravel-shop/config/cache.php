<?php

declare(strict_types=1);

return [
    'default' => 'fenceline',
    'stores' => [
        'array' => ['driver' => 'array'],
        'fenceline' => [
            'driver' => 'fenceline',
            'values' => 'array',
            'address' => env('FENCELINE_ADDRESS'),
            'lock_prefix' => env('LOCK_PREFIX'),
        ],
    ],
];

<?php

declare(strict_types=1);

return [
    'driver' => 'redis',
    'store' => env('CACHE_STORE'),
    'connection' => 'default',
    'lifetime' => 5,
    'expire_on_close' => false,
    'lottery' => [0, 1],
    'cookie' => 'session',
    'path' => '/',
    'domain' => null,
    'secure' => false,
];

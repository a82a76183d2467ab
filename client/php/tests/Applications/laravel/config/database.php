<?php

declare(strict_types=1);

$server = ['host' => '127.0.0.1', 'port' => env('REDIS_PORT')];

return [
    'default' => 'sqlite',
    'connections' => ['sqlite' => ['driver' => 'sqlite', 'database' => ':memory:']],
    'redis' => [
        'client' => 'phpredis',
        'options' => ['prefix' => ''],
        'default' => [...$server, 'database' => 1],
        'cache' => [...$server, 'database' => 2],
        'locks' => [...$server, 'database' => 3],
    ],
];

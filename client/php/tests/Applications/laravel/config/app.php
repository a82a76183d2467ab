<?php

declare(strict_types=1);

return [
    'env' => 'production',
    'timezone' => 'UTC',
    'locale' => 'en',
    'key' => env('APP_KEY'),
    'cipher' => 'AES-256-CBC',
    'previous_keys' => array_filter([env('APP_PREVIOUS_KEYS')]),
    'providers' => Illuminate\Support\ServiceProvider::defaultProviders()->toArray(),
];

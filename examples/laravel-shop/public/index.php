<?php

declare(strict_types=1);

use Fenceline\Laravel\FencelineServiceProvider;
use Illuminate\Foundation\Application;
use Illuminate\Http\Request;
use Illuminate\Support\Facades\Route;

// With Composer, its autoloader replaces these three, and Laravel discovers the provider.
require 'Illuminate/autoload.php';
require __DIR__ . '/../../../client/php/autoload.php';
spl_autoload_register(static function (string $class): void {
    if (str_starts_with($class, 'App\\')) {
        require __DIR__ . '/../app/' . substr($class, strlen('App\\')) . '.php';
    }
});

Application::configure(dirname(__DIR__))
    ->withProviders([FencelineServiceProvider::class])
    ->withRouting(static fn () => Route::post('buy/{sku}', App\Trial::class))
    ->withExceptions()
    ->create()
    ->dontMergeFrameworkConfiguration() // Debian's package doesn't have it where Laravel looks.
    ->handleRequest(Request::capture());

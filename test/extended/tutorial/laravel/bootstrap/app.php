<?php

declare(strict_types=1);

// Debian's Laravel is on the include path, and doesn't have its defaults where Laravel looks.
require 'Illuminate/autoload.php';
require __DIR__ . '/../vendor/autoload.php';

return Illuminate\Foundation\Application::configure(dirname(__DIR__))
    ->withRouting(web: __DIR__ . '/../routes/web.php')
    ->withMiddleware()
    ->withExceptions()
    ->create()
    ->dontMergeFrameworkConfiguration();

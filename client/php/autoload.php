<?php

// Loads this package, for use without Composer.

declare(strict_types=1);

spl_autoload_register(static function (string $class): void {
    if (str_starts_with($class, 'Fenceline\\')) {
        $file = __DIR__ . '/src' . strtr(substr($class, strlen('Fenceline')), '\\', '/') . '.php';
        if (realpath($file) !== false) { // Unlike is_file(), it has a cache that outlasts the request.
            require $file;
        }
    }
});

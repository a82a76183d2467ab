<?php

// Loads this package, for use without Composer.

declare(strict_types=1);

spl_autoload_register(static function (string $class): void {
    if (str_starts_with($class, 'Fenceline\\')) {
        $file = __DIR__ . '/src' . strtr(substr($class, strlen('Fenceline')), '\\', '/') . '.php';
        // Only this package asks for its internal classes. Unlike is_file(), realpath() has a lasting cache.
        if (str_starts_with($class, 'Fenceline\\Internal\\') || realpath($file) !== false) {
            require $file;
        }
    }
});

<?php

// An application's vendor/autoload.php. The frameworks are Debian's packages, from the include path.

declare(strict_types=1);

require __DIR__ . '/fenceline/client/autoload.php';
require __DIR__ . '/../helpers.php';

spl_autoload_register(static function (string $class): void {
    if (str_starts_with($class, 'App\\')) {
        require __DIR__ . '/../app/' . substr($class, strlen('App\\')) . '.php';
    }
});

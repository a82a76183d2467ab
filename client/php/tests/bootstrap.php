<?php

declare(strict_types=1);

if (is_file(__DIR__ . '/../vendor/autoload.php')) {
    require_once __DIR__ . '/../vendor/autoload.php';
} else {
    // Debian's packages, from the include path.
    require_once __DIR__ . '/../autoload.php';
    require_once 'Illuminate/autoload.php';
    require_once 'Symfony/Component/Lock/autoload.php';
    require_once 'Symfony/Component/Process/autoload.php';
    require_once 'Symfony/Component/Semaphore/autoload.php';
}

spl_autoload_register(static function (string $class): void {
    if (str_starts_with($class, 'Fenceline\\Tests\\')) {
        require __DIR__ . strtr(substr($class, strlen('Fenceline\\Tests')), '\\', '/') . '.php';
    }
});

foreach (['ADDRESS', 'TOKEN', 'TOKEN_FILE', 'ALLOW_INSECURE_TOKEN', 'TLS', 'CA', 'CERT', 'KEY'] as $setting) {
    $developersOwn = "FENCELINE_$setting";
    putenv($developersOwn);
    unset($_ENV[$developersOwn], $_SERVER[$developersOwn]);
}

<?php

// The factory and store that a compiled container makes.

declare(strict_types=1);

use Symfony\Component\Lock;

require dirname(__DIR__, 2) . '/autoload.php';
require 'Symfony/Component/Lock/autoload.php';

return static function (string $name, Closure $work, Redis $redis): void {
    $factory = $_GET['store'] === 'fenceline'
        ? new Fenceline\Symfony\FencelineLockFactory(Fenceline\Symfony\Dsn::lockStore("fenceline://$_GET[gateway]"))
        : new Lock\LockFactory(new Lock\Store\RedisStore($redis));
    $lock = $factory->createLock($name, TTL_MS / 1000);
    $lock->acquire(true);
    $work();
    $lock->release();
};

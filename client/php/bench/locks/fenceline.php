<?php

declare(strict_types=1);

$client = $_GET['client'] ?? dirname(__DIR__, 2);
require "$client/autoload.php";

return static function (string $name, Closure $work): void {
    $tls = isset($_GET['caFile']) ? new Fenceline\Tls($_GET['caFile']) : null;
    (new Fenceline\LockClient($_GET['gateway'], tls: $tls))->withLock($name, $work);
};

<?php

// One request of the benchmark: take a lock, add one to a count in Redis by a read and a write, release.
// It prints how many milliseconds it waited for the lock.

declare(strict_types=1);

const TTL_MS = 30_000;

['lock' => $lock, 'name' => $name, 'redis' => $port, 'holdMs' => $holdMs] = $_GET;
$redis = new Redis();
$redis->pconnect('127.0.0.1', (int) $port);
$started = hrtime(true);
$work = static function () use ($redis, $name, $holdMs, $started): void {
    echo (hrtime(true) - $started) / 1e6;
    $count = (int) $redis->get("count:$name");
    if ($holdMs > 0) {
        usleep($holdMs * 1000);
    }
    $redis->set("count:$name", $count + 1);
};

// Each file in locks/ returns a function that runs the work under its kind of lock.
(require __DIR__ . '/locks/' . basename($lock) . '.php')($name, $work, $redis);

<?php

declare(strict_types=1);

const RETRY_PAUSE_US = [5_000, 15_000];
const DELETE_IF_OWN = "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0";

return static function (string $name, Closure $work, Redis $redis): void {
    $token = bin2hex(random_bytes(16));
    while (!$redis->set("lock:$name", $token, ['nx', 'px' => TTL_MS])) {
        usleep(random_int(...RETRY_PAUSE_US));
    }
    $work();
    $redis->eval(DELETE_IF_OWN, ["lock:$name", $token], 1);
};

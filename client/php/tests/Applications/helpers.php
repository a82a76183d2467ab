<?php

declare(strict_types=1);

namespace App;

/** What a call returns, or the short name of what it throws. */
function outcome(callable $call): mixed
{
    try {
        return $call();
    } catch (\Exception $thrown) {
        return (new \ReflectionClass($thrown))->getShortName();
    }
}

/** Whether a condition comes true within 15 s. */
function soon(callable $condition): bool
{
    for ($deadline = hrtime(true) + 15e9; hrtime(true) < $deadline; usleep(20_000)) {
        if ($condition()) {
            return true;
        }
    }
    return false;
}

/** Names that a gateway refuses as they are. No two of them may share a lock. */
function oddNames(string $name): array
{
    $long = $name . str_repeat('é', 300);
    return ["{$long}a", "{$long}b", "$name caf\xe9", "$name caf\xe8", "$name caf\u{fffd}", "\xff$name", "$name\0\r\n"];
}

/** Runs this application again, in a process of its own, and returns what it prints. */
function another(array $arguments, array $environment = []): string
{
    $output = [1 => ['pipe', 'w'], 2 => ['redirect', 1]];
    $process = proc_open([PHP_BINARY, $_SERVER['argv'][0], ...$arguments], $output, $pipes, null, [
        ...getenv(),
        ...$environment,
    ]);
    $printed = stream_get_contents($pipes[1]);
    proc_close($process);
    return trim($printed);
}

<?php

declare(strict_types=1);

namespace Fenceline\Tests\Support;

use Symfony\Component\Process\Process;

/** An object of the repository's test framework, lent by test/framework/bridge.ts: a real Redis, gateway or faulty proxy. */
final class Testbed
{
    /** @var resource */
    private static $node;
    private static array $pipes = [];

    private function __construct(private readonly int $id)
    {
    }

    /** Builds the gateway on first use. */
    public static function root(): self
    {
        if (self::$pipes === []) {
            $root = __DIR__ . '/../../../..';
            (new Process(['node', 'scripts/setup.mjs'], $root, timeout: 900))->mustRun();
            $bridge = ['node', "$root/dist/test/framework/bridge.js"];
            self::$node = proc_open($bridge, [['pipe', 'r'], ['pipe', 'w']], self::$pipes);
            register_shutdown_function(register_shutdown_function(...), static fn () => proc_terminate(self::$node));
        }
        return new self(0);
    }

    public static function until(callable $condition, string $what): void
    {
        for ($deadline = hrtime(true) + 20e9; !$condition(); usleep(10_000)) {
            if (hrtime(true) > $deadline) {
                throw new \RuntimeException("timed out waiting for $what");
            }
        }
    }

    public function __call(string $member, array $args): mixed
    {
        return $this->ask(['member' => $member, 'args' => $args]);
    }

    public function __get(string $member): mixed
    {
        return $this->ask(['member' => $member]);
    }

    private function ask(array $question): mixed
    {
        fwrite(self::$pipes[0], json_encode(['id' => $this->id, ...$question]) . "\n");
        $answer = json_decode((string) fgets(self::$pipes[1]), true) ?? ['error' => 'the test bed has stopped'];
        if (isset($answer['error'])) {
            throw new \RuntimeException($answer['error']);
        }
        return isset($answer['id']) ? new self($answer['id']) : $answer['value'];
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Tests\Support;

/** A PHP process of its own, in which `$locks` is a client and `$name` the test's lock. */
final class Script
{
    /** @var resource */
    private $process;
    private array $pipes = [];
    private string $output = '';

    /** @param list<string> $addresses In the order in which the script is to try them. */
    public function __construct(string $code, string $name, array $addresses)
    {
        $command = [PHP_BINARY, '-d', 'display_errors=stdout', '-d', 'log_errors=0', '-d', 'error_reporting=-1'];
        $source = self::source($code, $name, $addresses);
        $this->process = proc_open([...$command, '-r', $source], [['pipe', 'r'], ['pipe', 'w']], $this->pipes);
        stream_set_blocking($this->pipes[1], false);
    }

    public static function source(string $code, string $name, array $addresses): string
    {
        return sprintf(
            'require %s; $name = %s; $addresses = %s::ordered(%s); $locks = new Fenceline\LockClient($addresses); %s',
            var_export(__DIR__ . '/../bootstrap.php', true),
            var_export($name, true),
            self::class,
            var_export($addresses, true),
            $code,
        );
    }

    /** Rotates addresses so that this process starts at the first. */
    public static function ordered(array $addresses): array
    {
        $split = count($addresses) - getmypid() % count($addresses);
        return [...array_slice($addresses, $split), ...array_slice($addresses, 0, $split)];
    }

    public function printed(string $text): self
    {
        Testbed::until(fn () => str_contains($this->soFar(), $text) || feof($this->pipes[1]), "'$text'");
        return str_contains($this->output, $text) ? $this : throw new \RuntimeException("no '$text': $this->output");
    }

    /** For the script's fgets(STDIN). */
    public function proceed(): self
    {
        fwrite($this->pipes[0], "\n");
        return $this;
    }

    /** Closes its input, and gives all that it printed once it has ended. */
    public function output(): string
    {
        if (is_resource($this->pipes[0])) {
            fclose($this->pipes[0]);
        }
        Testbed::until(function () {
            $this->soFar();
            return feof($this->pipes[1]);
        }, 'the script to end');
        return $this->output;
    }

    public function signal(int $signal): void
    {
        if (proc_get_status($this->process)['running']) {
            proc_terminate($this->process, $signal);
        }
    }

    public function soFar(): string
    {
        return $this->output .= stream_get_contents($this->pipes[1]);
    }
}

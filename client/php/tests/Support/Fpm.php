<?php

declare(strict_types=1);

namespace Fenceline\Tests\Support;

use Symfony\Component\Process\Process;

/** A real php-fpm pool on a Unix socket, and as much of FastCGI as it takes to call it. */
final class Fpm
{
    private readonly Process $process;
    private readonly string $folder;

    /** Set FENCELINE_TEST_PHP_FPM where the program is not where Debian puts it. */
    public function __construct(int $workers)
    {
        $this->folder = Testbed::root()->scratchFolder();
        file_put_contents("$this->folder/fpm.conf", <<<INI
            [global]
            error_log = $this->folder/log
            [pool]
            listen = $this->folder/socket
            pm = static
            pm.max_children = $workers
            php_value[display_errors] = 1
            php_value[html_errors] = 0
            php_value[output_buffering] = 0
            INI);
        $program = getenv('FENCELINE_TEST_PHP_FPM') ?: '/usr/sbin/php-fpm' . substr(PHP_VERSION, 0, 3);
        $this->process = new Process([$program, '-F', '--allow-to-run-as-root', '-y', "$this->folder/fpm.conf"]);
        $this->process->setTimeout(null)->start();
        Testbed::until(
            fn () => str_contains((string) @file_get_contents("$this->folder/log"), 'ready to handle connections')
                || (!$this->process->isRunning() && throw new \RuntimeException($this->process->getErrorOutput())),
            'php-fpm',
        );
    }

    public function stop(): void
    {
        $this->process->stop();
    }

    /** Saves code as a page, and gives its path. */
    public function page(string $code): string
    {
        $path = "$this->folder/" . md5($code) . '.php';
        if (!is_file($path)) { // A worker may be reading it.
            file_put_contents($path, "<?php $code");
        }
        return $path;
    }

    /** @return resource To pass to body(). */
    public function request(string $page, array $query = [])
    {
        $parameters = '';
        $all = ['SCRIPT_FILENAME' => $page, 'REQUEST_METHOD' => 'GET', 'QUERY_STRING' => http_build_query($query)];
        foreach ($all as $name => $value) {
            $parameters .= pack('NN', strlen($name) | 1 << 31, strlen($value) | 1 << 31) . $name . $value;
        }
        $record = static fn (int $type, string $body) => pack('CCnnxx', 1, $type, 1, strlen($body)) . $body;
        [$begin, $params, $stdin] = [1, 4, 5];
        $socket = stream_socket_client("unix://$this->folder/socket");
        fwrite($socket, $record($begin, pack('nx6', 1)) . $record($params, $parameters));
        fwrite($socket, $record($params, '') . $record($stdin, ''));
        return $socket;
    }

    /** Waits for the request to end, shutdown functions included. */
    public static function body($socket): string
    {
        $records = stream_get_contents($socket);
        fclose($socket);
        $stdout = '';
        for ($at = 0; $at < strlen($records); $at += 8 + $head['length'] + $head['padding']) {
            $head = unpack('x/Ctype/x2/nlength/Cpadding', $records, $at);
            $stdout .= $head['type'] === 6 ? substr($records, $at + 8, $head['length']) : '';
        }
        return explode("\r\n\r\n", $stdout, 2)[1] ?? '';
    }
}

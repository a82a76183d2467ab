<?php

declare(strict_types=1);

namespace Fenceline\Tests;

use Fenceline\LockClient;
use Fenceline\Status;
use Fenceline\Tests\Support\Fpm;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Script;
use Fenceline\Tests\Support\Testbed;
use PHPUnit\Framework\Attributes\DataProvider;
use Symfony\Component\Process\Process;

/** The stream that a worker keeps from one request to the next. */
final class ConnectionTest extends GatewayCase
{
    private ?Fpm $fpm = null;

    public function testAWorkersRequestsShareOneConnection(): void
    {
        foreach ([1, 2, 3] as $fencingToken) {
            $this->assertSame('', $this->page("\$locks->forceRelease(\$name, $fencingToken);"));
        }
        // The gateway logs the client's end of the connection.
        Testbed::until(function () use (&$peers) {
            $log = self::$gateway->process->output;
            return preg_match_all("/\"peer\":\"([^\"]+)\",\"name\":\"$this->name\"/", $log, $peers) === 3;
        }, 'the log');
        $this->assertCount(1, array_unique($peers[1]));
    }

    /** @dataProvider lastWords */
    #[DataProvider('lastWords')]
    public function testAGrantLeftByADeadRequestIsNotTakenByTheNext(string $lastWords): void
    {
        $proxy = $this->proxy();
        $lease = $this->locks->acquire($this->name);
        $this->killAWaitingRequest($proxy, $lastWords);
        $proxy->hold('replies');
        $lease->release();
        Testbed::until(fn () => str_contains($proxy->held('replies'), 'fencingToken'), 'the grant');
        $proxy->heal();

        $next = 'var_export($locks->tryAcquire($name)); echo " ", $locks->inspect($name)->getHolderCount();';
        $this->assertSame('NULL 1', $this->page($next, $proxy->address));
    }

    public static function lastWords(): array
    {
        return [
            'as it dies' => [''],
            'even if its stream looks idle' => [
                'foreach (get_resources("persistent stream") as $stream) { stream_set_chunk_size($stream, 8_200); }',
            ],
        ];
    }

    public function testTheNextRequestEndsADeadOnesWaitAndSendsNothingAfterIt(): void
    {
        $proxy = $this->proxy();
        $this->locks->acquire($this->name);
        $this->killAWaitingRequest($proxy, '');
        // A release that had to be sent twice would be reported as true.
        $next = 'var_export($locks->release($name, str_repeat("t", 16)));';
        $this->assertSame('false', $this->page($next, $proxy->address));
        $this->untilWaiters(0);
    }

    public function testAKeptConnectionServesOnlyTheTlsSettingsThatMadeIt(): void
    {
        ['caFile' => $caFile, 'server' => $server, 'client' => $client] = Testbed::root()->certificates();
        $args = ['--tls-cert', $server['certFile'], '--tls-key', $server['keyFile'], '--tls-client-ca', $caFile];
        $address = $this->anotherGateway(['args' => $args])->address;
        $ownCaFile = Testbed::root()->scratchFolder() . '/ca';
        $otherCaFile = Testbed::root()->certificates()['caFile'];
        copy($caFile, $ownCaFile);
        $call = fn (?array $files) => $this->page(sprintf(
            '$files = %s; $tls = $files === null ? null : new Fenceline\Tls(...$files);
            try { echo (new Fenceline\LockClient($addresses, tls: $tls, retryMs: 0))->inspect($name)->getName(); }
            catch (Fenceline\Exception\UnavailableException) { echo "refused"; }',
            var_export($files, true),
        ), $address);

        $right = ['caFile' => $ownCaFile, ...$client];
        foreach ([['caFile' => $otherCaFile, ...$client], $client, ['caFile' => $ownCaFile], null] as $wrong) {
            $this->assertSame([$this->name, 'refused'], [$call($right), $call($wrong)]);
        }
        $this->assertSame($this->name, $call($right));
        file_put_contents($ownCaFile, file_get_contents($otherCaFile) . str_repeat("\n", 100));
        $this->assertSame('refused', $call($right));
    }

    public function testAFrozenGatewayIsLeftAndItsLateAnswerIsNotTaken(): void
    {
        $frozen = $this->anotherGateway();
        $this->rankedForName($frozen->address, self::$address);
        $take = 'echo $locks->tryAcquire($name) ? "held" : "taken";';
        $this->assertSame('held', $this->page($take, $frozen->address, self::$address));
        $frozen->process->freeze();
        $this->assertSame('held', $this->page($take, $frozen->address, self::$address));
        $this->locks->acquire($this->name);
        $frozen->process->thaw();
        $this->assertSame('taken', $this->page($take, $frozen->address));
    }

    public function testAWaiterAnswersHeartbeats(): void
    {
        $proxy = $this->proxy();
        $this->locks->acquire($this->name);
        $this->script('$locks->acquire($name);', $proxy->address);
        $this->untilWaiters(1);
        $proxy->hold('requests');
        Testbed::until(fn () => $proxy->held('requests') !== '', 'an answer');
        $this->assertSame('', trim($proxy->held('requests')));
    }

    /** Switches to another fiber before each read, as Swoole's hooks do with coroutines. */
    public function testCallsThatInterleaveGetTheirOwnAnswersAndLeaveFewStreamsOpen(): void
    {
        $output = $this->script(<<<'PHP'
            eval('namespace Fenceline\Internal;
                function fread($stream, $length) { \Fiber::suspend(); return \fread($stream, $length); }');
            $openFiles = fn () => count(scandir('/dev/fd'));
            $before = $openFiles();
            $right = 0;
            $work = function (string $own) use ($locks, &$right) {
                $locks->withLock($own, function ($lease) use ($locks, $own, &$right) {
                    $seen = $locks->inspect($own)->getHolders()[0]->getFencingToken();
                    $right += (int) ($seen === $lease->fencingToken() && $locks->tryAcquire($own) === null);
                });
            };
            $fibers = array_map(fn () => new Fiber($work), range(1, 50));
            array_walk($fibers, fn ($fiber, $number) => $fiber->start("$name:$number"));
            $during = $openFiles() - $before;
            while ($fibers = array_filter($fibers, fn ($fiber) => $fiber->isSuspended())) {
                $fibers[array_key_last($fibers)]->resume();
                $fibers = array_reverse($fibers);
            }
            echo "$right right, $during streams, then ", $openFiles() - $before;
            PHP)->output();
        $this->assertSame('50 right, 50 streams, then 32', $output);
    }

    public function testAnotherServersNotFoundIsNoLostLease(): void
    {
        $failure = $this->thrown(fn () => (new LockClient(self::$gateway->metricsAddress))->inspect($this->name));
        $this->assertSame(Status::Unimplemented, $failure->status);
    }

    public function testItNeedsNoSharedExtensionAndNoOtherPackage(): void
    {
        $code = 'require $argv[1]; echo (new Fenceline\LockClient($argv[2]))->withLock($argv[3], fn () => "held");';
        $php = ['php', '-n', '-d', 'include_path=.', '-r', $code];
        $process = new Process([...$php, __DIR__ . '/../autoload.php', self::$address, $this->name]);
        $this->assertSame('held', $process->mustRun()->getOutput());
    }

    /** Ends it as max_execution_time does, with a shutdown function that keeps the client's from running. */
    private function killAWaitingRequest(Testbed $proxy, string $lastWords): void
    {
        $pid = (int) $this->page('echo getmypid();');
        $code = "register_shutdown_function(function () { $lastWords exit; }); set_time_limit(60);";
        $request = $this->request($code . '$locks->acquire($name);', [$proxy->address]);
        $this->untilWaiters(1);
        posix_kill($pid, SIGPROF);
        $this->assertStringContainsString('Maximum execution time', Fpm::body($request));
        $this->untilWaiters(1);
    }

    /** Runs a request in this test's one worker, and returns what it printed. */
    private function page(string $code, string ...$addresses): string
    {
        return Fpm::body($this->request($code, $addresses ?: [self::$address]));
    }

    private function request(string $code, array $addresses)
    {
        if ($this->fpm === null) {
            $this->fpm = new Fpm(workers: 1);
            $this->afterwards($this->fpm->stop(...));
        }
        return $this->fpm->request($this->fpm->page(Script::source($code, $this->name, $addresses)));
    }
}

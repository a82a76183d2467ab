<?php

declare(strict_types=1);

namespace Fenceline\Tests;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Lease;
use Fenceline\LockClient;
use Fenceline\Status;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Testbed;
use Fenceline\Tls;
use Fenceline\Watchdog;
use Symfony\Component\Process\Process;

/** Files, names, proxies and clocks that change while a client runs. */
final class SurroundingsTest extends GatewayCase
{
    private const OLD = 'old-bearer-of-the-php-tests-0123456789';
    private const NEW = 'new-bearer-of-the-php-tests-0123456789';
    /** Stands in for the resolver: `locks.test` is 127.0.0.1 while $dnsIsUp. */
    private const RESOLVER = <<<'PHP'
        eval('namespace Fenceline\Internal;
            function stream_socket_client($url, &$errno, &$error, ...$rest) {
                if (str_contains($url, "locks.test") && ++$GLOBALS["lookUps"] && !$GLOBALS["dnsIsUp"]) {
                    $error = "php_network_getaddresses: getaddrinfo for locks.test failed";
                    return false;
                }
                return \stream_socket_client(str_replace("locks.test", "127.0.0.1", $url), $errno, $error, ...$rest);
            }');
        [$lookUps, $dnsIsUp] = [0, true];
        $locks = new Fenceline\LockClient(str_replace('127.0.0.1', 'locks.test', $addresses), retryMs: 0);
        PHP;

    public function testTheCommandsVariablesAreDefaultsThatArgumentsOverride(): void
    {
        ['caFile' => $caFile, 'client' => $client] = $certificates = Testbed::root()->certificates();
        $address = $this->mutualTlsGateway($certificates, ['FENCELINE_AUTH_TOKEN' => self::OLD])->address;
        file_put_contents($tokenFile = Testbed::root()->scratchFolder() . '/token', "\u{feff}" . self::OLD . "\r\n");
        $variables = [
            'FENCELINE_TOKEN' => 'the file comes first',
            'FENCELINE_TOKEN_FILE' => "\"$tokenFile\"",
            'FENCELINE_CA' => "$caFile # ours\r",
            'FENCELINE_CERT' => $client['certFile'],
            'FENCELINE_KEY' => $client['keyFile'],
        ];
        $this->withVariables($variables, function () use ($address): void {
            $this->assertTrue((new LockClient($address))->acquire($this->name)->release());
            $this->assertTrue((new LockClient($address, tls: new Tls()))->acquire($this->name)->release());
            $refusal = $this->thrown(fn () => (new LockClient($address, self::NEW))->inspect($this->name));
            $this->assertSame(Status::Unauthenticated, $refusal->status);
            $this->assertTrue((new LockClient(self::$address, tls: false))->acquire($this->name)->release());
        });
    }

    public function testABadVariableIsNamed(): void
    {
        touch($empty = Testbed::root()->scratchFolder() . '/empty');
        $bad = ['TOKEN_FILE' => $empty, 'CA' => "$empty.not", 'CERT' => $empty, 'TLS' => 'maybe'];
        foreach ($bad as $name => $value) {
            $open = fn () => $this->withVariables(["FENCELINE_$name" => $value], fn () => new LockClient());
            $this->assertStringStartsWith("FENCELINE_$name ", $this->thrown($open)->getMessage());
        }
    }

    public function testAWatchdogFollowsATokenThatIsRotatedByALink(): void
    {
        $folder = Testbed::root()->scratchFolder();
        file_put_contents("$folder/accepted", 'shop ' . self::OLD . ' lock *');
        $gateway = $this->anotherGateway(['args' => ['--tokens-file', "$folder/accepted"]]);
        $accept = function (string $token) use ($folder, $gateway): void {
            file_put_contents("$folder/accepted", "shop $token lock *");
            Testbed::until(fn () => $gateway->metric('fenceline_holds') === 0, 'the old token to be removed');
        };
        file_put_contents("$folder/old", self::OLD);
        file_put_contents("$folder/new", self::NEW);
        symlink("$folder/old", "$folder/token");
        $work = function (Lease $lease) use ($folder, $gateway, $accept): void {
            foreach (['', substr(self::NEW, 0, 20), substr(self::NEW, 0, 30), self::NEW] as $notYetGood) {
                file_put_contents("$folder/old", $notYetGood);
                $lease->renew();
            }
            file_put_contents("$folder/old", self::OLD);
            (new Process(['ln', '-sfn', 'new', 'token'], $folder))->mustRun(); // PHP's own calls would clear its cache.
            $accept(self::NEW);
            $lease->remainingMs();
            $this->assertSame(1, $gateway->metric('fenceline_holds'));
        };
        (new LockClient($gateway->address, tokenFile: "$folder/token"))->withLock($this->name, $work);
    }

    public function testOneClientFollowsItsTlsFilesAndKeepsTheLastThatWereWhole(): void
    {
        ['caFile' => $caFile, 'client' => $client] = $certificates = Testbed::root()->certificates();
        $other = Testbed::root()->certificates();
        $address = $this->mutualTlsGateway($certificates)->address;
        $lease = (new LockClient($address, tls: new Tls($caFile, ...$client), retryMs: 0))->acquire($this->name);
        $ca = file_get_contents($caFile);
        file_put_contents($caFile, substr($ca, 0, 200));
        copy($other['client']['certFile'], $client['certFile']);
        $lease->renew();
        unlink($client['keyFile']);
        $lease->renew();

        file_put_contents($caFile, file_get_contents($other['caFile']));
        $this->assertStringContainsString('certificate verify failed', $this->thrown($lease->renew(...))->getMessage());
        file_put_contents($caFile, $ca);
        $this->assertTrue($lease->release());
    }

    public function testWhileDnsIsDownItUsesTheLastAddressAndALeaseWaitsForNoLookUp(): void
    {
        $script = $this->script(self::RESOLVER . <<<'PHP'
            $lease = $locks->acquire($name);
            $dnsIsUp = false;
            foreach ([$lease->renew(...), fn () => $locks->inspect($name), fn () => $locks->inspect($name)] as $call) {
                echo "[$lookUps]", $step = ($step ?? 0) + 1; fgets(STDIN);
                $call();
            }
            echo "[$lookUps]";
            PHP, ($proxy = $this->proxy())->address);
        foreach ([1, 2, 3] as $step) {
            $script->printed("]$step");
            $proxy->cut();
            $script->proceed();
        }
        $this->assertSame('[1]1[1]2[2]3[2]', $script->output());
    }

    public function testAProxysRefusalKeepsItsMeaning(): void
    {
        foreach ([401 => Status::Unauthenticated, 403 => Status::PermissionDenied] as $http => $status) {
            $proxy = $this->script(sprintf(<<<'PHP'
                $server = stream_socket_server('tcp://127.0.0.1:0');
                echo stream_socket_get_name($server, false), "\n";
                fread($caller = stream_socket_accept($server), 8192);
                fwrite($caller, "HTTP/1.1 %d No\r\nContent-Length: 2\r\n\r\nno");
                PHP, $http));
            $locks = new LockClient($proxy->printed("\n")->soFar());
            $this->assertSame($status, $this->thrown(fn () => $locks->withLock($this->name, fn () => 1))->status);
        }
    }

    public function testALostLeaseNamesTheLastFailure(): void
    {
        $proxy = $this->proxy();
        $locks = new LockClient($proxy->address, retryMs: 0);
        $work = function (Lease $lease) use ($proxy): void {
            $proxy->refuse();
            Testbed::until(fn () => $lease->remainingMs() === 0, 'the loss');
        };
        $watchdog = new Watchdog(1_000);
        $loss = $this->thrown(fn () => $locks->withLock($this->name, $work, watchdog: $watchdog));
        $this->assertInstanceOf(LeaseLostException::class, $loss);
        $this->assertSame(Status::Unavailable, $loss->getPrevious()->status);
        $this->assertStringContainsString("$proxy->address: ", $loss->getMessage());
    }

    public function testALeaseFromBeforeTheGuardsWereLoadedStopsACommitAndGivesTheCause(): void
    {
        $script = $this->script(<<<'PHP'
            $lease = (new Fenceline\LockClient($addresses, retryMs: 0))->acquire($name, ttlMs: 2_000);
            echo 'held'; fgets(STDIN);
            try { $lease->renew(); } catch (Fenceline\Exception\LockException) { usleep(2_000_000); }
            try { Fenceline\Transactions\Transaction::begin(fn () => true)->checkCommit(); }
            catch (Fenceline\Exception\LeaseLostException $loss) { echo ', ', $loss->getPrevious()->status->name; }
            PHP, ($proxy = $this->proxy())->address)->printed('held');
        $proxy->refuse();
        $this->assertSame('held, Unavailable', $script->proceed()->output());
    }

    public function testAfterAJumpOfTheClockOnlyAGatewayCanKeepALeaseTrusted(): void
    {
        $output = $this->script(<<<'PHP'
            eval('namespace Fenceline\Internal; function microtime() { return \microtime(true) + $GLOBALS["step"]; }');
            $step = 0;
            $lease = $locks->acquire($name, ttlMs: 60_000);
            foreach ([-3_600, -3_580, 0, 70, -9_000] as $step) {
                echo ceil($lease->remainingMs() / 20_000);
                // As if it had run out during the suspension that comes next.
                $step === 0 && $locks->forceRelease($name, $lease->fencingToken(), immediate: true);
            }
            echo $locks->withLock($name, function () { $GLOBALS['step'] += 3_600; return ', held'; });
            PHP)->output();
        $this->assertSame('32300, held', $output);
    }

    public function testAGroupHasAsMuchTimeLeftAsItsLastLease(): void
    {
        $this->locks->acquire("$this->name:b", ttlMs: 700);
        $group = $this->locks->acquireAll([$this->name, "$this->name:b"], ttlMs: 3_000);
        $this->assertGreaterThan($group->get("$this->name:b")->remainingMs() - 200, $group->remainingMs());
        $group->release();
    }

    private function mutualTlsGateway(array $certificates, array $env = []): Testbed
    {
        ['caFile' => $caFile, 'server' => $server] = $certificates;
        copy($caFile, "$caFile.gateway");
        $args = ['--tls-cert', $server['certFile'], '--tls-key', $server['keyFile']];
        return $this->anotherGateway(['args' => [...$args, '--tls-client-ca', "$caFile.gateway"], 'env' => $env]);
    }

    private function withVariables(array $variables, \Closure $run): void
    {
        [$before, $_ENV] = [$_ENV, $variables + $_ENV];
        try {
            $run();
        } finally {
            $_ENV = $before;
        }
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Tests;

use Fenceline\LockClient;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Testbed;
use Fenceline\Tls;
use PHPUnit\Framework\Attributes\DataProvider;

final class SecurityTest extends GatewayCase
{
    private const TOKEN = 'bearer-of-the-php-tests-0123456789';

    public function testTheAddressAndTheTokenComeFromTheEnvironment(): void
    {
        $address = $this->anotherGateway(['env' => ['FENCELINE_AUTH_TOKEN' => self::TOKEN]])->address;
        $output = $this->script(sprintf(
            'putenv("FENCELINE_ADDRESS= %s , %1$s"); $_SERVER["FENCELINE_TOKEN"] = "%s";
            echo (new Fenceline\LockClient())->withLock($name, fn () => "held");',
            $address,
            self::TOKEN,
        ))->output();
        $this->assertSame('held', $output);
    }

    public function testTlsTrustsOnlyTheGivenCa(): void
    {
        ['caFile' => $caFile, 'server' => $server] = Testbed::root()->certificates();
        $args = ['--tls-cert', $server['certFile'], '--tls-key', $server['keyFile']];
        $address = $this->anotherGateway(['args' => $args])->address;
        $this->assertTrue((new LockClient($address, tls: new Tls($caFile)))->acquire($this->name)->release());
        foreach ([new Tls(), new Tls(Testbed::root()->certificates()['caFile'])] as $tls) {
            // Were it retried for the whole wait, this would not end.
            $acquire = fn () => (new LockClient($address, tls: $tls))->acquire($this->name, waitMs: 3_600_000);
            $this->assertStringContainsString('certificate', $this->thrown($acquire)->getMessage());
        }
    }

    public function testMutualTlsSurvivesAFork(): void
    {
        ['caFile' => $caFile, 'server' => $server, 'client' => $client] = Testbed::root()->certificates();
        $args = ['--tls-cert', $server['certFile'], '--tls-key', $server['keyFile'], '--tls-client-ca', $caFile];
        $address = $this->anotherGateway(['args' => $args])->address;
        $output = $this->script(sprintf(<<<'PHP'
            $lease = (new Fenceline\LockClient($addresses, tls: new Fenceline\Tls(...%s)))->acquire($name);
            pcntl_fork() || exit;
            pcntl_wait($status);
            $lease->renew();
            var_export($lease->release());
            PHP, var_export(['caFile' => $caFile, ...$client], true)), $address)->output();
        $this->assertSame('true', $output);
    }

    public function testAProxyInTheEnvironmentIsNotUsed(): void
    {
        $proxy = $this->proxy();
        $proxy->refuse();
        $code = "putenv('no_proxy'); putenv('NO_PROXY'); putenv('http_proxy=http://$proxy->address');";
        $this->assertSame('0', $this->script($code . 'echo $locks->inspect($name)->getWaiters();')->output());
    }

    /**
     * A client connects only on first use, so nothing is sent here.
     *
     * @dataProvider settings
     */
    #[DataProvider('settings')]
    public function testSettingsAreCheckedAtOnce(array $settings, ?string $refusal): void
    {
        if ($refusal === null) {
            $this->assertInstanceOf(LockClient::class, new LockClient(...$settings));
        } else {
            $message = $this->thrown(fn () => new LockClient(...$settings))->getMessage();
            $this->assertStringContainsString($refusal, $message);
            $this->assertStringNotContainsString('secret', $message);
        }
    }

    public static function settings(): array
    {
        return [
            [['LocalHost:1,127.0.0.2:1,[::1]:1', 'secret'], null],
            [['locks.invalid:1', 'secret', new Tls()], null],
            [['locks.invalid:1', 'secret', 'allowInsecureToken' => true], null],
            [['127.0.0.1:1,locks.invalid:1', 'secret'], 'clear text'],
            [['127.0.0.1.invalid:1', 'secret'], 'clear text'],
            [['localhost:secret@locks.invalid:1'], 'HOST:PORT'],
            [['http://localhost:1'], 'HOST:PORT'],
            [['localhost:65536'], 'HOST:PORT'],
            [[[]], 'at least one'],
            [['localhost:1', "secret\r\nx-other: 1"], 'one line'],
            [['localhost:1', 'retryMs' => -1], 'retryMs'],
        ];
    }

    public function testTlsFilesAreCheckedAtOnce(): void
    {
        $this->assertStringStartsWith('caFile', $this->thrown(fn () => new Tls(__DIR__ . '/none'))->getMessage());
        $this->assertStringStartsWith('certFile', $this->thrown(fn () => new Tls(certFile: __FILE__))->getMessage());
    }

    public function testNoTokenShowsInADumpOrAStackTrace(): void
    {
        $script = $this->script(sprintf(<<<'PHP'
            ini_set('zend.exception_ignore_args', '0');
            ini_set('zend.exception_string_param_max_len', '1000');
            $locks = new Fenceline\LockClient($addresses, %s, retryMs: 0);
            $lease = $locks->acquire($name);
            $store = new Fenceline\Symfony\FencelineStore($locks);
            $store->save($key = new Symfony\Component\Lock\Key("$name:symfony"));
            ($lock = new Fenceline\Laravel\FencelineLock($locks, "$name:laravel", 5))->get();
            $shown = [$locks, $lease, $key, $lock];
            $calls = [fn () => $locks->acquire($name, waitMs: 0), $lease->renew(...)];
            $calls[] = fn () => $store->putOffExpiration($key, 600);
            try { $calls[0](); } catch (Exception $busy) { $shown[] = $busy; }
            echo 'held'; fgets(STDIN);
            foreach ([...$calls, $lock->isOwnedByCurrentProcess(...), $lock->release(...)] as $call) {
                try { $call(); } catch (Exception $failure) { array_push($shown, $failure, "$failure"); }
            }
            var_dump($shown); print_r($shown); var_export($lease);
            echo json_encode($shown), ' ', count($shown), ' shown';
            PHP, var_export(self::TOKEN, true)), ($proxy = $this->proxy())->address)->printed('held');
        $proxy->refuse();
        $output = $script->proceed()->output();
        $this->assertStringEndsWith(' 15 shown', $output);
        $this->assertStringNotContainsString(self::TOKEN, $output);
        $this->assertDoesNotMatchRegularExpression('/[\da-f]{32}/', $output);
    }
}

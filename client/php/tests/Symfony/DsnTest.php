<?php

declare(strict_types=1);

namespace Fenceline\Tests\Symfony;

use Fenceline\Symfony\Dsn;
use Fenceline\Symfony\FencelineLockFactory;
use Fenceline\Symfony\FencelineStore;
use Fenceline\Tests\Laravel\Shop;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Testbed;
use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Semaphore\SemaphoreFactory;

final class DsnTest extends GatewayCase
{
    public function testItsPartsReachTheClient(): void
    {
        ['caFile' => $caFile, 'server' => $server] = Testbed::root()->certificates();
        $gateway = $this->anotherGateway([
            'args' => ['--tls-cert', $server['certFile'], '--tls-key', $server['keyFile']],
            'env' => ['FENCELINE_AUTH_TOKEN' => $token = 'a+secret/with?and@in:it'],
        ]);
        ($refusing = $this->proxy())->refuse();
        $encoded = rawurlencode($token);
        $options = "ca_file=$caFile&prefix=test:&retry_ms=9000";
        $several = " Fenceline://:$encoded@$refusing->address, $gateway->address/";
        foreach (["fenceline://$encoded@$gateway->address", $several] as $dsn) {
            $factory = new LockFactory(Dsn::lockStore("$dsn?$options\n"));
            $lock = $factory->createLock(substr($this->name, strlen('test:')));
            $lock->acquire();
            $this->assertCount(1, $this->holders());
            $lock->release();
        }
    }

    public function testWhatItLeavesOutComesFromTheEnvironmentAsInALaravelStore(): void
    {
        ['caFile' => $caFile, 'server' => $server] = Testbed::root()->certificates();
        $address = $this->anotherGateway([
            'args' => ['--tls-cert', $server['certFile'], '--tls-key', $server['keyFile']],
            'env' => ['FENCELINE_AUTH_TOKEN' => $token = str_repeat('t', 32)],
        ])->address;
        file_put_contents($tokenFile = Testbed::root()->scratchFolder() . '/token', "$token\n");
        $before = $_ENV;
        $this->afterwards(fn () => $_ENV = $before);
        $symfony = fn (string $dsn) => (new LockFactory(Dsn::lockStore($dsn)))->createLock($this->name)->acquire();
        $laravel = fn (array $store) => Shop::boot($store)['cache']->lock($this->name, 60)->get(fn () => true);

        $_ENV = ['FENCELINE_ADDRESS' => $address, 'FENCELINE_CA' => $caFile, 'FENCELINE_TOKEN_FILE' => $tokenFile];
        foreach (['', '?tls', '?ca_file=&token_file=&retry_ms='] as $options) {
            $this->assertTrue($symfony("fenceline://$options"), $options);
        }
        $empty = array_fill_keys(['address', 'token', 'token_file', 'tls', 'retry_ms'], '');
        foreach ([[], $empty, ['tls' => "true\r"], ['tls' => ['caFile' => null]]] as $store) {
            $this->assertTrue($laravel($store), json_encode($store));
        }
        $this->assertTrue($symfony('fenceline://' . self::$address . '?tls=false'));
        $this->assertTrue($laravel(['address' => self::$address, 'tls' => 'false']));

        $_ENV = ['FENCELINE_CA' => 'none', 'FENCELINE_TOKEN_FILE' => 'none'];
        $this->assertTrue($symfony("\"fenceline://$address?ca_file=$caFile&TOKEN_FILE=$tokenFile\"\r"));
        $files = ['tls' => ['caFile' => $caFile], 'token_file' => $tokenFile];
        $this->assertTrue($laravel(['address' => $address, ...$files]));

        $_ENV = ['FENCELINE_ALLOW_INSECURE_TOKEN' => 'true']; // A client connects only on first use.
        $this->assertInstanceOf(FencelineStore::class, Dsn::lockStore('fenceline://token@locks.invalid'));
    }

    public function testListedLocksAndThoseWithNoAutoReleaseAreLongLived(): void
    {
        $dsn = 'fenceline://' . self::$address . '?prefix=test:&long_lived=scheduler,printer';
        $locks = new FencelineLockFactory(Dsn::lockStore($dsn));
        $semaphores = new SemaphoreFactory(Dsn::semaphoreStore($dsn));
        $grants = fn (object $held) => $this->longLivedGrants(fn () => $held->acquire() && $held->release());
        $this->assertSame([0, 1, 1, 0, 1], array_map($grants, [
            $locks->createLock('invoice'),
            $locks->createLock('invoice', autoRelease: false),
            $locks->createLock('scheduler-default'),
            $semaphores->createSemaphore('scanner', 2),
            $semaphores->createSemaphore('printer', 2),
        ]));
    }

    public function testASlipIsNamedAndTheTokenIsNot(): void
    {
        $slips = [
            'fenceline:secret@localhost' => 'must have the form',
            'fencelines://secret@localhost' => 'must have the form',
            '"fenceline://secret@localhost" # ours' => 'must have the form',
            'fenceline://secret@localhost/0' => 'must have the form',
            'fenceline://a?secret@localhost' => 'options are',
            'fenceline://localhost?token=secret' => 'options are',
            'fenceline://localhost?prefix[]=secret' => 'options are',
            'fenceline://localhost?prefix=shop: # secret' => 'a comment',
            'fenceline://localhost?prefix="secret"' => 'quotes',
            'fenceline://localhost?prefix=${secret}' => 'unexpanded',
            'fenceline://localhost?tls=secret' => "'tls' must be true or false",
            'fenceline://localhost?retry_ms=secret' => 'retry_ms',
            'fenceline://localhost?key_file=secret' => 'certFile',
            'fenceline://secret@locks.invalid?tls=false' => 'locks.invalid:50051 in clear text',
        ];
        foreach ($slips as $dsn => $cause) {
            $message = $this->thrown(fn () => Dsn::lockStore($dsn))->getMessage();
            $this->assertStringContainsString($cause, $message);
            $this->assertStringNotContainsString('secret', $message);
        }
    }
}

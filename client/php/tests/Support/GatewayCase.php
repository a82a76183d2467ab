<?php

declare(strict_types=1);

namespace Fenceline\Tests\Support;

use Fenceline\Exception\LockException;
use Fenceline\Internal\Endpoint;
use Fenceline\Internal\Homes;
use Fenceline\LockClient;
use PHPUnit\Framework\TestCase;

/** Gives each test a lock name of its own, on a Redis and a gateway that all tests share. */
abstract class GatewayCase extends TestCase
{
    protected static Testbed $redis;
    protected static Testbed $gateway;
    protected static string $address;

    protected LockClient $locks;
    protected string $name;
    private array $cleanUps = [];

    protected function setUp(): void
    {
        if (!isset(self::$address)) {
            self::$redis = Testbed::root()->redis();
            self::$gateway = Testbed::root()->gateway(self::$redis->url);
            self::$gateway->granting();
            self::$address = self::$gateway->address;
        }
        $this->locks = new LockClient(self::$address);
        $this->name = 'test:' . bin2hex(random_bytes(6));
        $this->afterwards(function () {
            foreach ($this->locks->inspect($this->name)->getHolders() as $holder) {
                $this->locks->forceRelease($this->name, $holder->getFencingToken(), immediate: true);
            }
        });
    }

    protected function tearDown(): void
    {
        while ($cleanUp = array_pop($this->cleanUps)) {
            $cleanUp();
        }
    }

    protected function afterwards(callable $cleanUp): void
    {
        $this->cleanUps[] = $cleanUp;
    }

    protected function anotherGateway(array $options = ['args' => []]): Testbed
    {
        $gateway = Testbed::root()->gateway(self::$redis->url, $options);
        $this->afterwards(fn () => $gateway->process->kill());
        return $gateway;
    }

    protected function proxy(): Testbed
    {
        $proxy = Testbed::root()->proxy(self::$address);
        $this->afterwards(fn () => $proxy->stop());
        return $proxy;
    }

    protected function script(string $code, string ...$addresses): Script
    {
        $script = new Script($code, $this->name, $addresses ?: [self::$address]);
        $this->afterwards(fn () => $script->signal(SIGKILL));
        return $script;
    }

    /** Picks a name for the test whose calls try the addresses in this order, and returns them for a client. */
    protected function rankedForName(string ...$addresses): array
    {
        $endpoints = Endpoint::all($addresses, '', null, false, null);
        array_map(Homes::noteAnswer(...), $endpoints); // An earlier test may have made one fail.
        Testbed::until(function () use ($endpoints) {
            $this->name = 'test:' . bin2hex(random_bytes(6));
            return Homes::rank($endpoints, $this->name, explores: false) === $endpoints;
        }, 'a name');
        return $addresses;
    }

    protected function holders(): array
    {
        return iterator_to_array($this->locks->inspect($this->name)->getHolders());
    }

    protected function untilWaiters(int $count): void
    {
        Testbed::until(fn () => $this->locks->inspect($this->name)->getWaiters() === $count, "$count waiters");
    }

    protected function untilFree(): void
    {
        Testbed::until(fn () => $this->holders() === [], 'the lock to be free');
    }

    /** How many of the work's grants the gateway counts as long-lived. */
    protected function longLivedGrants(callable $work, ?Testbed $gateway = null): int
    {
        $labels = ['group' => '(long-lived)', 'outcome' => 'granted'];
        $count = fn () => ($gateway ?? self::$gateway)->metric('fenceline_acquires_total', $labels);
        $before = $count();
        $work();
        return $count() - $before;
    }

    protected function revoke(): void
    {
        $this->locks->forceRelease($this->name, $this->holders()[0]->getFencingToken(), immediate: true);
    }

    protected function thrown(callable $call, string $class = LockException::class): \Throwable
    {
        try {
            $call();
        } catch (\Throwable $thrown) {
            $this->assertInstanceOf($class, $thrown, (string) $thrown);
            return $thrown;
        }
        $this->fail("expected $class");
    }
}

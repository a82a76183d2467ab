<?php

declare(strict_types=1);

namespace Fenceline\Tests;

use Fenceline\Internal\Endpoint;
use Fenceline\Internal\Homes;
use Fenceline\LockClient;
use Fenceline\Tests\Support\Fpm;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Script;
use Fenceline\Tests\Support\Testbed;

/** One name, one gateway. */
final class HomeTest extends GatewayCase
{
    /** Prints the address of each request, by hiding PHP's own function. */
    private const SHOW_ROUTE = <<<'PHP'
        eval('namespace Fenceline\Internal; function fwrite($stream, $bytes) {
            if ($bytes !== "\r\n") { echo stream_socket_get_name($stream, true), " "; }
            return \fwrite($stream, $bytes); }');
        PHP;

    public function testItPicksTheSameHomesAsTheOtherClients(): void
    {
        $endpoints = Endpoint::all('127.0.0.1:50051,127.0.0.1:50052,127.0.0.1:50053', '', null, false, null);
        $portOf = fn (int $item) => (int) substr(Homes::rank($endpoints, "stock:$item", false)[0]->address, -5);
        $this->assertSame([50052, 50051, 50051, 50052, 50053, 50051], array_map($portOf, range(1, 6)));
    }

    public function testWaitersMeetAtTheHomeAndItsDeathCostsNoLeaseAndNoPlace(): void
    {
        [$home, $next] = [$this->anotherGateway(), $this->anotherGateway()];
        $addresses = $this->rankedForName($home->address, $next->address, self::$address);
        $lease = (new LockClient($addresses))->acquire($this->name, ttlMs: 60_000);
        $waiters = [];
        foreach (['acquire($name', 'withLock($name, fn ($lease) => $lease', 'acquire($name'] as $place => $call) {
            array_push($addresses, array_shift($addresses));
            $waiters[] = $this->script("echo \$locks->$call, waitMs: 60_000)->fencingToken();", ...$addresses);
            $this->untilWaiters($place + 1);
        }
        $this->assertSame(3, $home->metric('fenceline_waiters'));
        $home->process->kill();
        Testbed::until(fn () => $next->metric('fenceline_waiters') === 3, 'the waiters to move');
        $lease->renew();
        $this->assertTrue($lease->release());
        [$first, $second, $third] = array_map(fn (Script $each) => (int) $each->output(), $waiters);
        $this->assertTrue($lease->fencingToken() < $first && $first < $second && $second < $third);
    }

    public function testAnFpmWorkerLearnsHostNamesAndAvoidsAFrozenHomeUntilItAnswers(): void
    {
        $gateway = $this->anotherGateway();
        [$home, $other] = $this->rankedForName($gateway->address, self::$address);
        $this->afterwards(($fpm = new Fpm(workers: 1))->stop(...));
        $names = str_replace('127.0.0.1', 'localhost', [$home, $other]);
        $route = fn (string $code = '$locks->acquire($name)->release();') => Fpm::body($fpm->request($fpm->page(
            self::SHOW_ROUTE . Script::source($code, $this->name, $names),
        )));
        $this->assertSame("$home $home ", $route());
        $this->assertSame("$other $home ", $route());
        $this->assertSame("$home $home ", $route());
        $gateway->process->freeze();
        $this->assertSame("$home $other $other ", $route());
        $this->assertSame("$other $other ", $route());
        $gateway->process->thaw();
        $this->assertSame("$home $home $home ", $route('$locks->inspect($name); $locks->acquire($name)->release();'));
    }

    public function testAHomeIsUsedAgainOnceItIsBack(): void
    {
        $home = $this->anotherGateway();
        $locks = new LockClient($addresses = $this->rankedForName($home->address, self::$address));
        $home->process->kill();
        $this->assertTrue($locks->acquire($this->name)->release());
        $home = $this->anotherGateway(['listen' => $addresses[0]]);
        $holds = fn () => $home->metric('fenceline_holds');
        Testbed::until(fn () => $locks->withLock($this->name, $holds) === 1, 'a Hold at the home');
    }

    public function testALockWithOneAddressLoadsNoHomesAndNoTransactionGuards(): void
    {
        $code = '$locks->withLock($name, fn () => 1);
            echo json_encode(preg_grep("/Homes|WorkerMemory|Transactions/", get_declared_classes()));';
        $this->assertSame('[]', $this->script($code)->output());
    }
}

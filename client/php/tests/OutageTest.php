<?php

declare(strict_types=1);

namespace Fenceline\Tests;

use Fenceline\Exception\UnavailableException;
use Fenceline\Lease;
use Fenceline\LockClient;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Testbed;
use PHPUnit\Framework\Attributes\DataProvider;

/** What an outage costs a worker, and what the worker mends after it. */
final class OutageTest extends GatewayCase
{
    private Testbed $link;
    private LockClient $worker;

    protected function setUp(): void
    {
        parent::setUp();
        $this->link = $this->proxy();
        $this->worker = new LockClient($this->link->address, retryMs: 100);
    }

    /** @dataProvider nextCalls */
    #[DataProvider('nextCalls')]
    public function testAFailedReleaseIsSentByTheNextCall(\Closure $call): void
    {
        $other = $this->worker->acquire("$this->name:other", ttlMs: 60_000);
        $this->failToRelease($this->worker->acquire($this->name, ttlMs: LockClient::FOREVER));
        $call(new LockClient($this->link->address), $this->name, $other);
        $this->assertSame([], $this->holders());
        $other->release();
    }

    public static function nextCalls(): array
    {
        return [
            'a try for the same name' => [fn ($locks, $name) => $locks->tryAcquire($name)->release()],
            'an acquire' => [fn ($locks, $name) => $locks->acquire("$name:next", ttlMs: 1_000)->detach()],
            'an inspection' => [fn ($locks) => $locks->inspect('any')],
            'a renewal' => [fn ($locks, $name, $other) => $other->renew()],
            'a release' => [fn ($locks, $name, $other) => $other->release()],
            'no call, between jobs' => [fn () => LockClient::resendReleases()],
        ];
    }

    public function testAWaiterIsNotKeptOutByItsOwnFailedRelease(): void
    {
        $toRedis = Testbed::root()->proxy(self::$redis->port);
        $this->afterwards(fn () => $toRedis->stop());
        $gateway = Testbed::root()->gateway($toRedis->url);
        $this->afterwards(fn () => $gateway->process->kill());
        $script = $this->script(<<<'PHP'
            $lease = $locks->acquire($name, ttlMs: Fenceline\LockClient::FOREVER, leaseToken: "$name!");
            echo 'held'; fgets(STDIN);
            $locks = new Fenceline\LockClient($addresses, retryMs: 0);
            try { $locks->release($name, "$name!"); } catch (Fenceline\Exception\UnavailableException) { echo ', no'; }
            $locks->acquire($name, waitMs: 15_000);
            echo ', held';
            PHP, $gateway->address)->printed('held');
        $toRedis->refuse();
        $script->proceed()->printed('no');
        $toRedis->heal();
        $this->assertSame('held, no, held', $script->output());
    }

    public function testAFailedReleaseIsSentWhenTheScriptEndsWithTheRestOfItsCooldown(): void
    {
        $script = $this->script(<<<'PHP'
            $lease = (new Fenceline\LockClient($addresses, retryMs: 1_000))->acquire($name, ttlMs: 600_000);
            echo 'held'; fgets(STDIN);
            try { $lease->release(60_000); } catch (Fenceline\Exception\UnavailableException) { echo ', failed'; }
            fgets(STDIN);
            PHP, $this->link->address)->printed('held');
        $this->link->refuse();
        $script->proceed()->printed('failed');
        $this->link->heal();
        $script->output();
        [$holder] = $this->holders();
        $this->assertTrue($holder->getEnding());
        $this->assertLessThanOrEqual(59_000, $holder->getRemainingMs());
    }

    public function testEveryLeaseOfAGroupIsReleasedLater(): void
    {
        $group = $this->worker->acquireAll([$this->name, "$this->name:second"]);
        $this->failToRelease($group);
        LockClient::resendReleases();
        $this->assertSame([], [...$this->locks->list($this->name)]);
    }

    public function testAGrantThatNeverArrivedIsReleasedLater(): void
    {
        $script = $this->script(<<<'PHP'
            $locks = new Fenceline\LockClient($addresses, retryMs: 0);
            try { $locks->tryAcquire($name, ttlMs: Fenceline\LockClient::FOREVER); }
            catch (Fenceline\Exception\UnavailableException) { echo 'failed'; }
            fgets(STDIN);
            PHP, $this->link->address);
        $this->link->hold('replies');
        Testbed::until(fn () => $this->holders() !== [], 'the grant');
        $this->link->refuse();
        $script->printed('failed');
        $this->link->heal();
        $script->output();
        $this->assertSame([], $this->holders());
    }

    public function testALeaseThatIsTakenUpAgainIsNotReleasedLater(): void
    {
        $token = "$this->name!";
        $again = [
            fn () => $this->worker->acquire($this->name, leaseToken: $token),
            fn (Lease $first) => $this->worker->resume($this->name, $token, $first->fencingToken()),
        ];
        foreach ($again as $takeUp) {
            $this->failToRelease($first = $this->worker->acquire($this->name, leaseToken: $token));
            $this->assertSame($first->fencingToken(), $takeUp($first)->fencingToken());
            LockClient::resendReleases();
            $this->assertTrue($this->worker->release($this->name, $token));
        }
    }

    /** Counts the attempts, which an outage's length would only hint at. */
    public function testAfterOneRetryTimeEachCallButARenewalTriesOnceUntilAGatewayAnswers(): void
    {
        $script = $this->script(<<<'PHP'
            eval('namespace Fenceline\Internal; function stream_socket_client($id, &$errno, &$error, ...$rest) {
                $GLOBALS["attempts"]++; return \stream_socket_client($id, $errno, $error, ...$rest); }');
            $client = fn () => new Fenceline\LockClient($addresses, retryMs: 1_000);
            $try = function (Closure $call) {
                $GLOBALS['attempts'] = 0;
                try { $call(); echo 'ok '; }
                catch (Fenceline\Exception\UnavailableException) { echo $GLOBALS['attempts'] > 1 ? 'many ' : 'one '; }
            };
            $attempts = 0;
            $lease = $client()->acquire($name);
            echo 'held '; fgets(STDIN);
            $acquire = fn () => $client()->acquire("$name:other")->release();
            array_map($try, [$acquire, $acquire, fn () => $client()->inspect($name), $lease->renew(...)]);
            echo '| '; fgets(STDIN);
            $try($acquire); fgets(STDIN);
            $try($acquire);
            PHP, $address = ($gateway = $this->anotherGateway())->address)->printed('held');
        $gateway->process->kill();
        $script->proceed()->printed('|');
        $gateway = $this->anotherGateway(['listen' => $address]);
        $script->proceed()->printed('ok');
        $gateway->process->kill();
        $this->assertSame('held many one one many | ok many ', $script->proceed()->output());
    }

    private function failToRelease(object $held): void
    {
        $this->link->refuse();
        $this->thrown($held->release(...), UnavailableException::class);
        $this->link->heal();
        $this->assertCount(1, $this->holders());
    }
}

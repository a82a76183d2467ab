<?php

declare(strict_types=1);

namespace Fenceline\Tests;

use Fenceline\Tests\Support\GatewayCase;
use PHPUnit\Framework\Attributes\DataProvider;

/** How scripts end and fork, on the command line. */
final class ProcessTest extends GatewayCase
{
    /** @dataProvider endings */
    #[DataProvider('endings')]
    public function testTheLockIsReleasedHoweverTheScriptEnds(string $ending, string $printed): void
    {
        $output = $this->script("\$lease = \$locks->acquire(\$name); echo 'held'; $ending")->output();
        $this->assertMatchesRegularExpression("/^held.*$printed/s", $output);
        $this->assertSame([], $this->holders());
    }

    public static function endings(): array
    {
        return [
            'the last line' => ['unset($lease);', ''],
            'exit' => ['exit(3);', ''],
            'an uncaught exception' => ['throw new Exception();', 'Uncaught'],
            'a fatal error' => ['eval("class Exception {}");', 'Fatal error'],
            'the last page of memory' => [
                'ini_set("memory_limit", "16M"); $all = new SplFixedArray(5_000);
                for ($page = 0; ; $page++) { $all[$page] = str_repeat("x", 4000); }',
                'memory size',
            ],
        ];
    }

    public function testLaterShutdownFunctionsKeepTheirLocksAndMayTakeMore(): void
    {
        $output = $this->script(<<<'PHP'
            $lease = $locks->acquire($name, maxHolders: 2);
            register_shutdown_function(function () use ($lease, $locks, $name) {
                $lease->renew(); $locks->acquire($name, maxHolders: 2); echo 'still held';
            });
            PHP)->output();
        $this->assertSame('still held', $output);
        $this->assertSame([], $this->holders());
    }

    public function testADetachedLeaseOutlivesTheScript(): void
    {
        $this->assertSame('', $this->script('$locks->acquire($name)->detach();')->output());
        $this->assertCount(1, $this->holders());
    }

    public function testASignalHandlerMayRenewAndExitInTheMiddleOfAWait(): void
    {
        $this->locks->acquire($this->name);
        $script = $this->script(<<<'PHP'
            $other = $locks->acquire("$name:other");
            pcntl_async_signals(true);
            pcntl_signal(SIGTERM, function () use ($other) { $other->renew(); exit('stopped'); });
            $locks->acquire($name);
            PHP);
        $this->untilWaiters(1);
        $script->signal(SIGTERM);
        $this->assertSame('stopped', $script->output());
        $this->assertSame(0, $this->locks->inspect("$this->name:other")->getHolderCount());
        $this->untilWaiters(0);
    }

    public function testASignalHandlerMayEndAWaitByClosingTheClient(): void
    {
        $this->locks->acquire($this->name);
        $script = $this->script(<<<'PHP'
            $locks->acquire("$name:other");
            pcntl_async_signals(true);
            pcntl_signal(SIGTERM, fn () => $locks->close());
            try { $locks->acquire($name); } catch (Fenceline\Exception\ClientClosedException) { echo 'closed'; }
            fgets(STDIN);
            PHP);
        $this->untilWaiters(1);
        $script->signal(SIGTERM);
        $script->printed('closed');
        $this->untilWaiters(0);
        $this->assertSame(1, $this->locks->inspect("$this->name:other")->getHolderCount());
        $script->proceed()->output();
        $this->assertSame(0, $this->locks->inspect("$this->name:other")->getHolderCount());
    }

    public function testAFiberThatWouldBlockTheHolderFailsAtOnceWithTheCause(): void
    {
        $output = $this->script(<<<'PHP'
            $holder = new Fiber(fn () => $locks->acquire($name, mode: Fenceline\Mode::Shared)->guard(
                fn () => Fiber::suspend(),
            ));
            $holder->start();
            $wait = fn (...$options) => (new Fiber(function () use ($locks, $name, $options) {
                try { $locks->acquire($name, ...$options, waitMs: 600_000)->release(); echo 'held; '; }
                catch (Fenceline\Exception\LockException $failure) { echo $failure->getMessage(), '; '; }
            }))->start();
            $wait(mode: Fenceline\Mode::Shared);
            $wait();
            $holder->resume();
            $wait();
            PHP)->output();
        $this->assertMatchesRegularExpression('/^held; another fiber .* would block it[^;]*; held; $/', $output);
    }

    public function testAForkedChildLocksForItselfAndNeitherUsesNorFreesItsParentsLock(): void
    {
        $output = $this->script(<<<'PHP'
            $lease = $locks->acquire($name);
            if (pcntl_fork() === 0) {
                echo json_encode([$lease->remainingMs(), $lease->release(), $locks->tryAcquire($name)]);
                try { $lease->renew(); } catch (Fenceline\Exception\LeaseLostException) { echo ' refused'; }
                $locks->acquire("$name:child");
                exit;
            }
            pcntl_wait($status);
            $lease->renew();
            echo ' ', json_encode([$locks->tryAcquire("$name:child") !== null, $lease->release()]);
            PHP)->output();
        $this->assertSame('[0,false,null] refused [true,true]', $output);
    }

    public function testParentAndChildCallAtTheSameTime(): void
    {
        $output = $this->script(<<<'PHP'
            $locks->acquire($name)->release();
            $child = pcntl_fork();
            for ($turn = 0; $turn < 50; $turn++) {
                $own = "$name:$child";
                $locks->withLock($own, fn () => $locks->inspect($own)->getName() === $own || exit('crossed'));
            }
            echo 'ok';
            $child && pcntl_wait($status);
            PHP)->output();
        $this->assertSame('okok', $output);
    }

    public function testAChildThatCallsAndEndsLeavesItsWaitingParentItsPlace(): void
    {
        $lease = $this->locks->acquire($this->name);
        $first = $this->script(<<<'PHP'
            $locks->inspect($name);
            if (pcntl_fork() === 0) { fgets(STDIN); $locks->inspect($name); exit; }
            pcntl_async_signals(true);
            pcntl_signal(SIGCHLD, fn () => print 'ended ');
            echo $locks->acquire($name)->fencingToken();
            PHP);
        $this->untilWaiters(1);
        $second = $this->script('echo $locks->acquire($name)->fencingToken();');
        $this->untilWaiters(2);
        $first->proceed()->printed('ended ');
        $lease->release();
        $firstsToken = (int) substr($first->output(), strlen('ended '));
        $this->assertGreaterThan($lease->fencingToken(), $firstsToken);
        $this->assertGreaterThan($firstsToken, (int) $second->output());
    }
}

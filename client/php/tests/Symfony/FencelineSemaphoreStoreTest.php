<?php

declare(strict_types=1);

namespace Fenceline\Tests\Symfony;

use Fenceline\LockClient;
use Fenceline\Symfony\FencelineSemaphoreStore;
use Fenceline\Tests\Support\GatewayCase;
use Symfony\Component\Semaphore\Exception\RuntimeException;
use Symfony\Component\Semaphore\Exception\SemaphoreExpiredException;
use Symfony\Component\Semaphore\Key;
use Symfony\Component\Semaphore\SemaphoreFactory;

final class FencelineSemaphoreStoreTest extends GatewayCase
{
    public function testItSharesItsPermitsWithOtherClientsEvenAfterItsKeyHasBeenPassedOn(): void
    {
        $store = new FencelineSemaphoreStore($this->locks);
        $store->save($key = new Key($this->name, 3, 2), 600);
        $store->putOffExpiration(unserialize(serialize($key)), 30);
        $this->assertSame([3, 3], array_map(fn ($holder) => $holder->getMaxHolders(), $this->holders()));
        $this->assertLessThanOrEqual(30_000, $this->holders()[1]->getRemainingMs());
        $this->assertNotNull($this->locks->tryAcquire($this->name, maxHolders: 3));
        $this->assertNull($this->locks->tryAcquire($this->name, maxHolders: 3));
    }

    public function testAKeyThatHasLostAPermitGivesUpTheRest(): void
    {
        $semaphore = self::factory($this->locks)->createSemaphore($this->name, PHP_INT_MAX, 2);
        $semaphore->acquire();
        $this->revoke();
        $this->assertFalse($semaphore->isAcquired());
        $this->thrown($semaphore->refresh(...), SemaphoreExpiredException::class);
        $this->assertSame([true, []], [$semaphore->isExpired(), $this->holders()]);
    }

    public function testOneThatHasExpiredCanBeAcquiredAfresh(): void
    {
        ($semaphore = self::factory($this->locks)->createSemaphore($this->name, 2))->acquire();
        $semaphore->refresh(0.2);
        $this->untilFree();
        $this->assertSame([true, false], [$semaphore->acquire(), $semaphore->isExpired()]);
    }

    public function testEveryPermitWhoseReleaseFailedIsSentAgain(): void
    {
        $link = $this->proxy();
        $semaphores = self::factory(new LockClient($link->address, retryMs: 100));
        foreach ([fn ($held) => $held[0]->release(), fn (&$held) => $held = null] as $release) {
            ($held = [$semaphores->createSemaphore($this->name, 3, 3)])[0]->acquire();
            $link->refuse();
            $this->thrown(function () use (&$held, $release): void {
                $release($held);
            }, \RuntimeException::class);
            $link->heal();
            $this->assertCount(3, $this->holders());
            LockClient::resendReleases();
            $this->assertSame([], $this->holders());
        }
    }

    public function testAnOutageOrAHugeWeightIsAnErrorAndNotAFullSemaphore(): void
    {
        ($proxy = $this->proxy())->refuse();
        $cutOff = self::factory(new LockClient($proxy->address, retryMs: 0))->createSemaphore($this->name, 2);
        $this->thrown($cutOff->acquire(...), RuntimeException::class);
        $heavy = self::factory($this->locks)->createSemaphore($this->name, 5_000, 1_001);
        $cause = $this->thrown($heavy->acquire(...), RuntimeException::class)->getPrevious();
        $this->assertStringContainsString('weight', $cause->getMessage());
    }

    public function testOfTwoCallersThatEachWantMostPermitsOneAlwaysWins(): void
    {
        $code = 'echo "ready"; fgets(STDIN);
            $store = new Fenceline\Symfony\FencelineSemaphoreStore($locks);
            $semaphore = (new Symfony\Component\Semaphore\SemaphoreFactory($store))->createSemaphore($name, 100, 60);
            echo $semaphore->acquire() ? " won." : " lost."; fgets(STDIN);';
        $callers = array_map(fn () => $this->script($code)->printed('ready'), [1, 2]);
        array_map(fn ($caller) => $caller->proceed(), $callers);
        array_map(fn ($caller) => $caller->printed('.'), $callers);
        $this->assertCount(60, $this->holders());
        $outputs = array_map(fn ($caller) => $caller->output(), $callers);
        $this->assertEqualsCanonicalizing(['ready won.', 'ready lost.'], $outputs);
    }

    public function testSeveralPermitsNeedTheGateThatEveryClientUses(): void
    {
        $gate = $this->locks->acquire("$this->name#gate");
        $weighing = fn (int $weight) => self::factory($this->locks)->createSemaphore($this->name, 3, $weight);
        $this->assertSame([false, true], [$weighing(2)->acquire(), $weighing(1)->acquire()]);
        $gate->release();
        $this->assertTrue($weighing(2)->acquire());
        $this->assertNotNull($this->locks->tryAcquire("$this->name#gate"));
    }

    private static function factory(LockClient $client): SemaphoreFactory
    {
        return new SemaphoreFactory(new FencelineSemaphoreStore($client));
    }
}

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

    public function testAnOutageOrAHugeWeightIsAnErrorAndNotAFullSemaphore(): void
    {
        ($proxy = $this->proxy())->refuse();
        $cutOff = self::factory(new LockClient($proxy->address, retryMs: 0))->createSemaphore($this->name, 2);
        $this->thrown($cutOff->acquire(...), RuntimeException::class);
        $heavy = self::factory($this->locks)->createSemaphore($this->name, 5_000, 1_001);
        $cause = $this->thrown($heavy->acquire(...), RuntimeException::class)->getPrevious();
        $this->assertStringContainsString('weight', $cause->getMessage());
    }

    private static function factory(LockClient $client): SemaphoreFactory
    {
        return new SemaphoreFactory(new FencelineSemaphoreStore($client));
    }
}

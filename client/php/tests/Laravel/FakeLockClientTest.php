<?php

declare(strict_types=1);

namespace Fenceline\Tests\Laravel;

use Fenceline\Exception\LeaseLostException;
use Fenceline\LockClient;
use Fenceline\Testing\FakeLockClient;
use Illuminate\Support\Facades\Cache;
use PHPUnit\Framework\Attributes\DataProvider;
use PHPUnit\Framework\TestCase;

final class FakeLockClientTest extends TestCase
{
    /** @dataProvider defaultStores */
    #[DataProvider('defaultStores')]
    public function testOneLineServesTheCachesLocksAndTheContainersClient(string $default): void
    {
        // A real client would refuse this address.
        $app = Shop::boot(['address' => 'none', 'lock_prefix' => 'shop:'], ['cache.default' => $default]);
        Cache::store('array')->put('price', 5);
        $locks = FakeLockClient::inLaravel($app);

        $this->assertTrue(($lock = Cache::lock('stock', 10))->get());
        $this->assertNull($app->make(LockClient::class)->tryAcquire('stock'));
        $this->assertFalse(Cache::store('fenceline')->lock('stock')->get());
        $this->assertFalse($app['cache.store']->lock('stock')->get());
        $this->assertSame($locks->inspect('stock')->getHolders()[0]->getFencingToken(), $lock->lease()->fencingToken());
        $this->assertSame([true, 5], [Cache::restoreLock('stock', $lock->owner())->release(), Cache::get('price')]);

        $this->expectException(LeaseLostException::class);
        Cache::lock('stock', 10)->block(1, fn () => $locks->takeAway('stock'));
    }

    public static function defaultStores(): array
    {
        return [['array'], ['fenceline']];
    }
}

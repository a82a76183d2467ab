<?php

declare(strict_types=1);

namespace Fenceline\Tests\Laravel;

use Fenceline\Exception\UnavailableException;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Testbed;
use Illuminate\Queue\Events\Looping;
use Illuminate\Support\Facades\Cache;
use Illuminate\Support\Facades\Event;
use PHPUnit\Framework\Attributes\DataProvider;

/** A lock "for ever" whose release fails, in a queue worker that then makes no lock call. */
final class OutageTest extends GatewayCase
{
    private Testbed $link;

    protected function setUp(): void
    {
        parent::setUp();
        $this->link = $this->proxy();
        Shop::boot(['address' => $this->link->address, 'retry_ms' => 100], ['app.key' => 'secret']);
    }

    /** @dataProvider releases */
    #[DataProvider('releases')]
    public function testTheWorkersLoopSendsItAgain(\Closure $release): void
    {
        $this->failToRelease($release);
        Event::dispatch(new Looping('redis', 'default'));
        $this->assertSame([], $this->holders());
    }

    public static function releases(): array
    {
        return [
            'as WithoutOverlapping does' => [fn ($name, $lock) => $lock->release()],
            'as the scheduler does' => [fn ($name) => Cache::lock($name)->forceRelease()],
            'by its owner string' => [fn ($name, $lock) => Cache::restoreLock($name, $lock->owner())->release()],
        ];
    }

    public function testAForcedReleaseThatIsSentLateSparesALaterHolder(): void
    {
        $this->failToRelease(fn ($name) => Cache::lock($name)->forceRelease());
        $this->revoke();
        $this->script(Shop::class . '::boot(["address" => $addresses], ["app.key" => "secret"]);
            Illuminate\Support\Facades\Cache::lock($name)->get();')->output();
        Event::dispatch(new Looping('redis', 'default'));
        $this->assertCount(1, $this->holders());
    }

    private function failToRelease(\Closure $release): void
    {
        ($lock = Cache::lock($this->name))->get();
        Testbed::until(fn () => $this->holders()[0]->getHeldMs() > 1_000, 'the job to run');
        $this->link->refuse();
        $this->thrown(fn () => $release($this->name, $lock), UnavailableException::class);
        $this->link->heal();
        $this->assertCount(1, $this->holders());
    }
}

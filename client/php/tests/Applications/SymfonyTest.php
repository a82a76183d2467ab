<?php

declare(strict_types=1);

namespace Fenceline\Tests\Applications;

use PHPUnit\Framework\Attributes\DataProvider;
use Symfony\Component\HttpKernel\Kernel;
use Symfony\Component\Process\Process;

final class SymfonyTest extends ApplicationCase
{
    #[DataProvider('scenarios')]
    public function testScenario(string $title, array $onRedis, array $onFenceline): void
    {
        $redis = $this->scenario($title, 'redis://127.0.0.1:' . self::$redis->port . '/4');
        $this->assertSame($onRedis, $this->resultOf($redis), "on Symfony's Redis store");
        $this->assertSame($onFenceline, $this->resultOf($this->scenario($title, self::dsn())), 'on Fenceline');
    }

    public static function scenarios(): \Generator
    {
        return self::scenariosOf('symfony', Kernel::VERSION);
    }

    public function testALockCostsOneAcquireAndOneReleaseWhateverItsTtl(): void
    {
        $calls = fn () => array_map(
            fn ($kind) => self::$gateway->metric("fenceline_{$kind}_total"),
            ['acquires', 'renewals', 'releases'],
        );
        $before = $calls();
        $this->resultOf($this->scenario('locks of several TTLs', 'fenceline://' . self::$address));
        $this->assertSame([4, 0, 4], array_map(fn ($now, $then) => $now - $then, $calls(), $before));
    }

    public function testOneLinePutsTheFakeUnderLocksAndSemaphoresButOnlyInATest(): void
    {
        // A real client would refuse this port.
        $settings = ['LOCK_DSN' => 'fenceline://127.0.0.1:0'];
        $run = fn (string $stage) => $this->resultOf($this->start('symfony', ['fake', $stage], $settings));
        $this->assertSame([true, false, null, true, false, true, 1], $run('test'));
        $this->assertSame('LogicException', $run('prod'));
    }

    private static function dsn(): string
    {
        return 'fenceline://' . self::TOKEN . '@' . self::$guarded->address;
    }

    private function scenario(string $title, string $dsn): Process
    {
        return $this->start('symfony', ['scenario', $title], [
            'LOCK_DSN' => $dsn,
            'LOCK_NAME' => $this->name,
            'FENCELINE_ADDRESS' => self::$address,
        ]);
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Tests;

use Fenceline\LockClient;
use Fenceline\Mode;
use Fenceline\Tests\Support\GatewayCase;
use Fenceline\Tests\Support\Testbed;

/** Redis loses its data, and only a gateway that comes late knows what became of a lease. */
final class LateGatewayTest extends GatewayCase
{
    public function testReloadLearnsOfAChangeThatOnlyTheLateGatewayKnows(): void
    {
        $redis = Testbed::root()->redis();
        [$prompt, $late] = [Testbed::root()->gateway($redis->url), Testbed::root()->gateway($redis->url)];
        $this->afterwards(fn () => [$prompt->process->kill(), $late->process->kill(), $redis->stop()]);
        $prompt->granting();
        $locks = new LockClient($late->address);
        $changes = [
            'shortened' => [[], fn ($lease) => $lease->swap(ttlMs: 60_000)],
            'demoted' => [[], fn ($lease) => $lease->swap(Mode::Shared)],
            'released' => [[], fn ($lease) => $lease->release()],
            'cooled' => [[], fn ($lease) => $lease->release(cooldownMs: 60_000)],
            'unlisted' => [['mode' => Mode::Shared], fn ($lease) => $lease->swap(ttlMs: 60_000)],
        ];
        // Inspect lists only the first 1,000 holders.
        for ($reader = 0; $reader < 1_000; $reader++) {
            $locks->acquire('unlisted', ttlMs: 600_000, mode: Mode::Shared)->detach();
        }
        $leases = $scripts = [];
        foreach ($changes as $name => [$options]) {
            $leases[$name] = $locks->acquire($name, ...$options, ttlMs: 600_000, leaseToken: "$name-0123456789abcdef");
            $leases[$name]->detach();
            $scripts[$name] = $this->script(sprintf(<<<'PHP'
                $locks = new Fenceline\LockClient($addresses, retryMs: 30_000);
                $lease = $locks->resume('%1$s', '%1$s-0123456789abcdef', %2$d);
                echo 'resumed: '; fgets(STDIN);
                try {
                    $lease->reload();
                    echo $lease->mode()->name, $lease->remainingMs() <= 60_000 ? ' short' : ' long';
                } catch (Fenceline\Exception\LeaseLostException) { echo 'lost'; }
                PHP, $name, $leases[$name]->fencingToken()), $prompt->address)->printed('resumed');
        }
        $renewals = fn () => $prompt->metric('fenceline_renewals_total');
        $before = $renewals();

        $prompt->process->freeze();
        foreach ($changes as $name => [, $change]) {
            $change($leases[$name]);
        }
        $late->process->freeze();
        $redis->call('FLUSHALL');
        $prompt->process->thaw();
        array_map(fn ($script) => $script->proceed(), $scripts);
        Testbed::until(fn () => $renewals() >= $before + count($scripts), 'the old leases to be renewed');
        $late->process->thaw();

        $this->assertSame([
            'shortened' => 'resumed: Exclusive short',
            'demoted' => 'resumed: Shared long',
            'released' => 'resumed: lost',
            'cooled' => 'resumed: lost',
            'unlisted' => 'resumed: Shared short',
        ], array_map(fn ($script) => $script->output(), $scripts));
    }
}

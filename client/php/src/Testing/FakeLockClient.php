<?php

declare(strict_types=1);

namespace Fenceline\Testing;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Internal\Channel;
use Fenceline\Internal\OwnLeases;
use Fenceline\Laravel\Driver;
use Fenceline\LockClient;
use Fenceline\Symfony\FencelineBundle;
use Illuminate\Contracts\Foundation\Application;
use Symfony\Component\DependencyInjection\ContainerInterface;

/** For tests: the real client, on a gateway that lives in this object. Each one has its own locks. */
final class FakeLockClient extends LockClient
{
    private const LARAVEL_STORE = 'fenceline-fake';

    private readonly FakeChannel $fakeChannel;

    public function __construct()
    {
        parent::__construct('fake.invalid:1', token: '', tls: false);
    }

    /** Serves the container's LockClient, and the locks of the default cache store and of each `fenceline` store. */
    public static function inLaravel(Application $app): self
    {
        [$fake, $settings, $cache] = [new self(), $app['config'], $app['cache']];
        $default = $cache->getDefaultDriver();
        if (!isset(Driver::stores($settings)[$default])) {
            $store = ['driver' => 'fenceline', 'values' => $default] + Driver::applicationStore($settings);
            $settings->set('cache.stores.' . self::LARAVEL_STORE, $store);
            $cache->setDefaultDriver(self::LARAVEL_STORE);
        }
        $cache->extend('fenceline', fn ($app, array $store) => Driver::repository($settings, $cache, $store, $fake));
        $cache->forgetDriver(array_keys(Driver::stores($settings)));
        $app->forgetInstance('cache.store');
        return $app->instance(LockClient::class, Driver::applicationClient($settings, $fake));
    }

    /** Serves each store with a `fenceline://` DSN, and the LockClient service. Call it before any of them is used. */
    public static function inSymfony(ContainerInterface $testContainer): self
    {
        if (!$testContainer->has('test.service_container')) {
            throw new \LogicException('FakeLockClient::inSymfony() needs framework.test to be true');
        }
        $testContainer->set(FencelineBundle::STAND_IN, $fake = new self());
        if ($testContainer->has(LockClient::class)) {
            $testContainer->set(LockClient::class, $fake);
        }
        return $fake;
    }

    /** Ends every lease on this lock, as if its time had run out. Returns whether there was one. */
    public function takeAway(string $name): bool
    {
        $tokens = array_map(static fn ($holder) => $holder->getFencingToken(), $this->inspect($name)->getHolders());
        foreach ($tokens as $fencingToken) {
            $this->forceRelease($name, $fencingToken, immediate: true);
        }
        foreach (OwnLeases::all() as $lease) {
            try {
                if ($lease->channel() === $this->fakeChannel && in_array($lease->fencingToken(), $tokens, true)) {
                    $lease->renew(); // Tells the holder.
                }
            } catch (LeaseLostException) {
                continue;
            }
        }
        return $tokens !== [];
    }

    protected function openChannel(array $endpoints, int $retryMs): Channel
    {
        return $this->fakeChannel = new FakeChannel($endpoints, $retryMs);
    }
}

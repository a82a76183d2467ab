<?php

declare(strict_types=1);

namespace Fenceline\Testing;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Internal\Channel;
use Fenceline\Internal\OwnLeases;
use Fenceline\LockClient;

/** For tests: the real client, on a gateway that lives in this object. Each one has its own locks. */
final class FakeLockClient extends LockClient
{
    private readonly FakeChannel $fakeChannel;

    public function __construct()
    {
        parent::__construct('fake.invalid:1', token: '');
    }

    /** Ends every lease on this lock, as if its time had run out. Returns whether there was one. */
    public function takeAway(string $name): bool
    {
        $wasHeld = $this->fakeChannel->gateway->endAll($name);
        foreach (OwnLeases::all() as $lease) {
            try {
                if ($lease->channel() === $this->fakeChannel && $lease->name() === $name) {
                    $lease->renew(); // Tells the holder.
                }
            } catch (LeaseLostException) {
                continue;
            }
        }
        return $wasHeld;
    }

    protected function openChannel(array $endpoints, int $retryMs): Channel
    {
        return $this->fakeChannel = new FakeChannel($endpoints, $retryMs);
    }
}

<?php

declare(strict_types=1);

namespace Example;

use Fenceline\V1\AcquireRequest;
use Fenceline\V1\HoldRequest;
use Fenceline\V1\LockServiceClient;
use Fenceline\V1\ReleaseRequest;
use Generator;
use RuntimeException;

/** One lease, through ext-grpc's generated stub. Times are in seconds. */
final class Lease
{
    private const TTL = 3.0; // Shorter than the job, to show renewal; 30 is usual.
    private const GRACE = 60; // The longest step. The job can't move to another gateway during one.
    private const PATIENCE = 5.0; // A gateway holds calls back while Redis recovers.

    public int $fencingToken = 0;
    private readonly array $key;
    private Generator $safeUntil;

    public function __construct(private readonly LockServiceClient $stub, string $name)
    {
        // The token is ours, so that a retry gets the same lease.
        $this->key = ['name' => $name, 'lease_token' => bin2hex(random_bytes(16))];
    }

    public function acquire(float $wait): void
    {
        $this->safeUntil = $this->hold(hrtime(true) / 1e9 + $wait);
        $this->check();
    }

    /** Throws if the work must stop. It reads the renewals only when the last one is running out. */
    public function check(): void
    {
        for (; $this->safeUntil->current() <= hrtime(true) / 1e9; $this->safeUntil->next()) {
            if (!$this->safeUntil->valid()) {
                throw new RuntimeException('the lease is lost');
            }
        }
    }

    /** If this fails, the lease runs out once the process has ended. */
    public function release(): void
    {
        $this->stub->Release(new ReleaseRequest($this->key), [], ['timeout' => (int) (self::PATIENCE * 1e6)])->wait();
    }

    /** Keeps a Hold open, and yields until when each of its messages makes the work safe. */
    private function hold(float $waitUntil): Generator
    {
        for ($giveUpAt = $waitUntil + self::PATIENCE; true; usleep(100_000)) {
            $sent = hrtime(true) / 1e9;
            $times = ['ttl_ms' => (int) (self::TTL * 1000), 'wait_ms' => (int) (max(0, $waitUntil - $sent) * 1000)];
            $call = $this->stub->Hold(new HoldRequest([
                'acquire' => new AcquireRequest($this->key + $times),
                'grace_ms' => self::GRACE * 1000,
                'fencing_token' => $this->fencingToken, // With one, it takes over the lease that we have.
            ]));
            foreach ($call->responses() as $reply) {
                $this->fencingToken = $reply->getFencingToken();
                $giveUpAt = $sent + ($reply->getWaitedMs() + $reply->getTtlMs()) / 1000;
                // The margin is for a clock that is 0.1% slower than Redis's, and for the start of a step.
                yield $giveUpAt - ($giveUpAt - $sent) / 1000 - self::TTL / 3;
            }
            $status = $call->getStatus();
            if ($status->code !== \Grpc\STATUS_UNAVAILABLE || hrtime(true) / 1e9 >= $giveUpAt) {
                throw new RuntimeException("status $status->code: $status->details");
            }
        }
    }
}

<?php

declare(strict_types=1);

namespace Fenceline;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockBusyException;
use Fenceline\Exception\LockException;
use Fenceline\Exception\UnavailableException;
use Fenceline\Internal\Channel;
use Fenceline\Internal\Endpoint;
use Fenceline\Internal\LeaseCalls;
use Fenceline\Internal\Limits;
use Fenceline\Internal\OwnLeases;
use Fenceline\Internal\Terms;
use Fenceline\Internal\UnsentRelease;
use Fenceline\Transactions\Scope;

/**
 * Takes locks through Fenceline gateways. It connects on first use. Every failure is a LockException.
 *
 * @final Tests may mock it, or use Testing\FakeLockClient.
 */
class LockClient
{
    public const TTL_MS = 30_000;
    /** The longest lease: 1,000 years. */
    public const FOREVER = Limits::MAX_TTL_MS;
    public const WAIT_MS = 30_000;
    public const RETRY_MS = 5_000;

    private readonly Channel $channel;
    private string $prefix = '';
    /** @var list<Safeguard> */
    private array $without = [];

    /**
     * @param string|list<string>|null $address HOST:PORT, or several in a list or with commas.
     *     Default: FENCELINE_ADDRESS, or else 127.0.0.1:50051.
     * @param ?string $token The bearer token. Default: the one in FENCELINE_TOKEN_FILE, or else FENCELINE_TOKEN.
     * @param Tls|false|null $tls False is clear text.
     *     Default: as FENCELINE_TLS, FENCELINE_CA, FENCELINE_CERT and FENCELINE_KEY say, or else clear text.
     * @param ?bool $allowInsecureToken Sends the token in clear text even beyond loopback.
     *     Default: FENCELINE_ALLOW_INSECURE_TOKEN.
     * @param int $retryMs For how long a call keeps trying while no gateway can serve it.
     * @param ?string $tokenFile In place of $token, a file that has it. It is read again for each call.
     */
    public function __construct(
        string|array|null $address = null,
        #[\SensitiveParameter] ?string $token = null,
        Tls|false|null $tls = null,
        ?bool $allowInsecureToken = null,
        int $retryMs = self::RETRY_MS,
        #[\SensitiveParameter] ?string $tokenFile = null,
    ) {
        $this->channel = $this->openChannel(
            Endpoint::all($address, $token, $tokenFile, $tls, $allowInsecureToken),
            Limits::range('retryMs', $retryMs, 0, Limits::MAX_WAIT_MS),
        );
    }

    /** The same client, for locks to which these rules don't apply. */
    public function without(Safeguard ...$safeguards): static
    {
        $client = clone $this;
        $client->without = [...$this->without, ...$safeguards];
        return $client;
    }

    /** The same client, for the names under a prefix. It adds that to each name, and never shows it. */
    public function withPrefix(string $prefix): static
    {
        $client = clone $this;
        $client->prefix .= $prefix;
        return $client;
    }

    /**
     * Acquires as acquire() does, runs $work, and releases however it ends.
     * A gateway renews the lease meanwhile, unless $ttlMs gives it a fixed length.
     *
     * @template T
     * @param callable(Lease): T $work
     * @return T
     * @throws LeaseLostException The work outlived the lease, so another holder may have overlapped with it.
     */
    public function withLock(
        string $name,
        callable $work,
        ?int $ttlMs = null,
        int $waitMs = self::WAIT_MS,
        Mode $mode = Mode::Exclusive,
        ?int $maxHolders = null,
        int $maxWaiters = 0,
        ?string $owner = null,
        bool $longLived = false,
        ?Watchdog $watchdog = null,
    ): mixed {
        $watchdog = self::watchdog($ttlMs, $watchdog);
        $ttlMs ??= $watchdog->ttlMs;
        $terms = $this->terms($name, $ttlMs, $mode, $maxHolders, $maxWaiters, $owner, $longLived, $watchdog);
        return Lease::acquire($this->leaseCalls($name), $terms, $waitMs)->guard($work);
    }

    /**
     * Like withLock(), with all the locks or none, as acquireAll() takes them.
     *
     * @template T
     * @param list<string> $names
     * @param callable(LeaseGroup): T $work
     * @return T
     * @throws LeaseLostException The work outlived one of the leases.
     */
    public function withLocks(
        array $names,
        callable $work,
        ?int $ttlMs = null,
        int $waitMs = self::WAIT_MS,
        Mode $mode = Mode::Exclusive,
        ?int $maxHolders = null,
        int $maxWaiters = 0,
        ?string $owner = null,
        bool $longLived = false,
        ?Watchdog $watchdog = null,
    ): mixed {
        $watchdog = self::watchdog($ttlMs, $watchdog);
        $ttlMs ??= $watchdog->ttlMs;
        $terms = fn (string $name)
            => $this->terms($name, $ttlMs, $mode, $maxHolders, $maxWaiters, $owner, $longLived, $watchdog);
        return LeaseGroup::acquire($names, $terms, $waitMs, $this->leaseCalls(...))->guard($work);
    }

    /**
     * Waits its turn for the lock. The lease is released when the script ends, at the latest.
     *
     * @param int $ttlMs How long the lease lasts unless it is renewed: 100 ms to FOREVER.
     * @param int $waitMs Up to 1 h.
     * @param ?int $maxHolders Makes it a semaphore of this size.
     * @param int $maxWaiters Gives up at once if this many already wait. Zero: no limit.
     * @param ?string $owner Shown to whoever asks who holds the lock. Default: "host:pid".
     * @param ?string $leaseToken Choose it if another process is to use the lease: 16 to 128 bytes of secret text.
     *     It must be new for each call, since a call with a holder's lease token gets that holder's lease.
     * @param bool $longLived The lock is meant to be held for long, or to run out. The alerts leave it out.
     * @throws LockBusyException The lock was still taken when the wait ended.
     */
    public function acquire(
        string $name,
        int $ttlMs = self::TTL_MS,
        int $waitMs = self::WAIT_MS,
        Mode $mode = Mode::Exclusive,
        ?int $maxHolders = null,
        int $maxWaiters = 0,
        ?string $owner = null,
        #[\SensitiveParameter] ?string $leaseToken = null,
        bool $longLived = false,
    ): Lease {
        $terms = $this->terms($name, $ttlMs, $mode, $maxHolders, $maxWaiters, $owner, $longLived);
        if ($leaseToken !== null && $leaseToken !== ($this->keptLeaseToken($name) ?? $leaseToken)) {
            throw new LockException(
                "this transaction keeps '$name', and can take it again only without a lease token of your own",
                Status::FailedPrecondition,
            );
        }
        return Lease::acquire($this->leaseCalls($name, $leaseToken), $terms, $waitMs);
    }

    /** Like acquire(), but returns null if the lock is taken. By default it does not wait. */
    public function tryAcquire(
        string $name,
        int $ttlMs = self::TTL_MS,
        int $waitMs = 0,
        Mode $mode = Mode::Exclusive,
        ?int $maxHolders = null,
        int $maxWaiters = 0,
        ?string $owner = null,
        bool $longLived = false,
    ): ?Lease {
        try {
            return $this->acquire($name, $ttlMs, $waitMs, $mode, $maxHolders, $maxWaiters, $owner, null, $longLived);
        } catch (LockBusyException) {
            return null;
        }
    }

    /**
     * Takes all the locks or none, within one $waitMs, in an order that rules out a deadlock.
     * While it waits for one, it renews those that it has.
     *
     * @param list<string> $names
     * @throws LockBusyException
     * @throws LeaseLostException One lease ended during the wait for another.
     */
    public function acquireAll(
        array $names,
        int $ttlMs = self::TTL_MS,
        int $waitMs = self::WAIT_MS,
        Mode $mode = Mode::Exclusive,
        ?int $maxHolders = null,
        int $maxWaiters = 0,
        ?string $owner = null,
        bool $longLived = false,
    ): LeaseGroup {
        $terms = fn (string $name)
            => $this->terms($name, $ttlMs, $mode, $maxHolders, $maxWaiters, $owner, $longLived);
        return LeaseGroup::acquire($names, $terms, $waitMs, $this->leaseCalls(...));
    }

    /**
     * Returns the lease that another process acquired with this lease token. It outlives the script.
     *
     * @param int $fencingToken The last one known for this lease.
     * @throws LeaseLostException
     */
    public function resume(string $name, #[\SensitiveParameter] string $leaseToken, int $fencingToken): Lease
    {
        return Lease::resume($this->leaseCalls($name, $leaseToken), $fencingToken);
    }

    /** Asks whether this lease token holds the lock. */
    public function holds(string $name, #[\SensitiveParameter] string $leaseToken): bool
    {
        return $this->leaseCalls($name, $leaseToken)->inspect()->getHeldByToken();
    }

    /** Ends this lease token's lease. Returns false if it had none. */
    public function release(string $name, #[\SensitiveParameter] string $leaseToken): bool
    {
        return Scope::current()->kept->releaseByToken($this->leaseCalls($name, $leaseToken));
    }

    /** @internal That of a lease which the caller's transaction keeps, and which the next acquire will get. */
    public function keptLeaseToken(string $name): ?string
    {
        return Scope::current()->kept->find($this->channel, $this->prefix . $name)?->calls->leaseToken->getValue();
    }

    /**
     * @internal The first step of a release whose lease token follows from the holder's owner. If no gateway says
     * who holds the lock, the release is sent later.
     *
     * @param \Closure(string): ?string $tokenOf
     */
    public function inspectToRelease(string $name, #[\SensitiveParameter] \Closure $tokenOf): V1\LockInfo
    {
        $release = new UnsentRelease($calls = $this->leaseCalls($name), 0, INF, $this->channel->retryMs, $tokenOf);
        try {
            return $this->inspect($name);
        } catch (UnavailableException $failure) {
            $keep = static fn () => $release->keepAfter($failure);
            Scope::current()->keeps($calls) ? Scope::current()->postpone($keep) : $keep();
            throw $failure;
        }
    }

    /** Who holds a lock, and who waits. */
    public function inspect(string $name): V1\LockInfo
    {
        return $this->shown($this->channel->call('Inspect', ['name' => Limits::name($this->prefix . $name)])['lock']);
    }

    /**
     * The locks that have a holder or a waiter, by name, fetched a page at a time.
     *
     * @return \Generator<int, V1\LockInfo>
     */
    public function list(string $prefix = ''): \Generator
    {
        $request = ['prefix' => Limits::text('prefix', $this->prefix . $prefix, 0, Limits::MAX_NAME_BYTES)];
        do {
            $page = $this->channel->call('ListLocks', $request);
            foreach ($page['locks'] as $lock) {
                yield $this->shown($lock);
            }
            $request['pageToken'] = $page['nextPageToken'];
        } while ($page['nextPageToken'] !== '');
    }

    /**
     * Revokes somebody else's lease, which can then no longer be renewed. False if there is no such lease.
     *
     * @param int $fencingToken Which lease, from inspect().
     * @param bool $immediate Ends it now, even though its holder may still be at work.
     */
    public function forceRelease(string $name, int $fencingToken, bool $immediate = false, string $reason = ''): bool
    {
        return $this->channel->call('ForceRelease', [
            'name' => Limits::name($this->prefix . $name),
            'fencingToken' => Limits::range('fencingToken', $fencingToken, 1, 2 ** 53 - 1),
            'immediate' => $immediate,
            'reason' => Limits::text('reason', $reason, 0, Limits::MAX_NOTE_BYTES),
        ])['released'];
    }

    /**
     * Tries once more the releases that failed in this process. Every call does that too, so only a worker
     * that may make no call for a long time needs this, between its jobs.
     */
    public static function resendReleases(): void
    {
        UnsentRelease::sendDue();
    }

    /**
     * Ends the waits and the watchdogs, as from a signal handler, and refuses every later call but a release.
     * It frees no lock: each lease reports no time left, and stays until it is released or runs out.
     */
    public function close(): void
    {
        $this->channel->isClosed = true;
        foreach (OwnLeases::all() as $lease) {
            if ($lease->channel() === $this->channel) {
                $lease->stopWatchdog();
            }
        }
    }

    /**
     * @internal
     * @param non-empty-list<Endpoint> $endpoints
     */
    protected function openChannel(array $endpoints, int $retryMs): Channel
    {
        return new Channel($endpoints, $retryMs);
    }

    private static function watchdog(?int $ttlMs, ?Watchdog $watchdog): ?Watchdog
    {
        if ($ttlMs !== null && $watchdog !== null) {
            throw LockException::invalid("ttlMs is a fixed length, with no watchdog: set the Watchdog's own ttlMs");
        }
        return $ttlMs === null ? $watchdog ?? new Watchdog() : null;
    }

    private function terms(string $name, mixed ...$rest): Terms
    {
        return new Terms($this->prefix . $name, ...$rest);
    }

    private function leaseCalls(string $name, #[\SensitiveParameter] ?string $leaseToken = null): LeaseCalls
    {
        if ($leaseToken === '') {
            throw LockException::invalid('leaseToken must not be empty'); // The gateway would make its own.
        }
        $leaseToken = new \SensitiveParameterValue($leaseToken ?? bin2hex(random_bytes(16)));
        $name = Limits::name($this->prefix . $name);
        return new LeaseCalls($this->channel, $name, $leaseToken, $this->prefix, $this->without);
    }

    /** @param array<string, mixed> $lock */
    private function shown(array $lock): V1\LockInfo
    {
        return new V1\LockInfo(['name' => substr($lock['name'], strlen($this->prefix))] + $lock);
    }
}

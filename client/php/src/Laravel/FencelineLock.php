<?php

declare(strict_types=1);

namespace Fenceline\Laravel;

use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockBusyException;
use Fenceline\Exception\LockException;
use Fenceline\Internal\FrameworkInput;
use Fenceline\Internal\PortableLease;
use Fenceline\Internal\Shutdown;
use Fenceline\Internal\Terms;
use Fenceline\Lease;
use Fenceline\LockClient;
use Fenceline\Safeguard;
use Fenceline\Transactions\Scope;
use Illuminate\Cache\Lock;
use Illuminate\Contracts\Cache\LockTimeoutException;

/**
 * A Laravel cache lock.
 *
 * An owner string cannot be the lease token: two locks may share it, and the gateway would tell both
 * that they hold the lock. So each acquisition makes a salt, and its lease token is a keyed hash of the
 * owner string and that salt. The lease shows "HOST:PID CIPHERTEXT laravel:SALT" as its owner. From
 * that, the lease token can be worked out with the owner string, or with the application's OwnerCipher.
 *
 * A lock that its transaction takes again keeps the earlier lease token. Its lease also shows that token,
 * encrypted with the new owner string: "HOST:PID retaken:CIPHERTEXT CIPHERTEXT laravel:SALT".
 */
final class FencelineLock extends Lock
{
    private const SHOWN_OWNER = '/(?:retaken:(?<retaken>\S+) )?(?<ciphertext>\S+) laravel:(?<salt>[0-9a-f]{32})$/D';
    private const HEX_TOKEN = '/^(?:[0-9a-f]{32}){1,2}$/D';

    /** The lease that this object last acquired or refreshed. It never acts on a later holder's. */
    private ?PortableLease $own = null;
    private bool $releasedInTime = false;
    /** Whether its last try to take the lock failed, so that a release has nothing to send again. */
    private bool $hasFailed = false;

    /** @param int|float $seconds Zero means for ever. */
    public function __construct(
        private LockClient $client,
        string $name,
        int|float $seconds = 0,
        #[\SensitiveParameter] ?string $owner = null,
        private readonly OwnerCipher $cipher = new OwnerCipher(),
        private readonly bool $longLived = false,
        private readonly int $maxWaiters = 0,
    ) {
        parent::__construct(FrameworkInput::name($name), $seconds, $owner);
    }

    public function __destruct()
    {
        if ($this->lease()?->isHandedOn) {
            Scope::current()->guards->letGo($this->lease());
        }
    }

    /** Turns these rules off for this lock. Call it before you take the lock. */
    public function without(Safeguard ...$safeguards): self
    {
        $this->client = $this->client->without(...$safeguards);
        return $this;
    }

    public function acquire(): bool
    {
        return $this->get();
    }

    /** @throws LeaseLostException The callback outlived the lock. */
    public function get($callback = null): mixed
    {
        return $this->take(0) ? $this->use($callback) : false;
    }

    /** Waits in the lock's queue. */
    public function block($seconds, $callback = null): mixed
    {
        $giveUpAtMs = hrtime(true) / 1e6 + $seconds * 1000;
        do {
            $leftMs = max(0, $giveUpAtMs - hrtime(true) / 1e6);
            if ($this->take((int) min(ceil($leftMs), FrameworkInput::MAX_WAIT_MS))) {
                return $this->use($callback);
            }
            $hasWaited = $giveUpAtMs - hrtime(true) / 1e6 < $leftMs - FrameworkInput::MAX_WAIT_MS / 2;
        } while ($hasWaited && $leftMs > FrameworkInput::MAX_WAIT_MS); // A full queue refuses at once.
        throw new LockTimeoutException("'$this->name' is still taken");
    }

    /**
     * Sets the time that is left, longer or shorter. A restored lock's default is for ever.
     * A shorter time raises the fencing token.
     */
    public function refresh($seconds = null): bool
    {
        $lease = $this->own ?? $this->leaseOf($this->owner);
        try {
            $lease?->expireIn(self::ttlMs((float) ($seconds ?? $this->seconds)));
        } catch (LeaseLostException) {
            return false;
        }
        $this->own = $lease;
        return $lease !== null;
    }

    public function release(): bool
    {
        $lease = $this->own ?? $this->leaseOf($this->owner, toRelease: !$this->hasFailed);
        $released = $lease?->release() ?? false;
        if (!$released && $this->own === null && !$this->hasFailed) {
            Scope::current()->guards->dropLost($this->name); // It may be this request that took it.
        }
        $this->releasedInTime = $this->releasedInTime || $released;
        return $released;
    }

    /** Ends any hold at once. For one that isn't this application's, the bearer token needs permission. */
    public function forceRelease(): void
    {
        if ($this->own !== null && $this->release()) {
            return;
        }
        foreach ($this->client->inspectToRelease($this->name, $this->decryptedToken(...))->getHolders() as $holder) {
            if (!$this->releaseIfOwn($holder->getOwner())) {
                $this->client->forceRelease($this->name, $holder->getFencingToken(), true, 'Laravel forceRelease()');
            }
        }
        Scope::current()->guards->dropLost($this->name);
    }

    /** @internal Ends the lease that shows this owner. Returns false if it isn't this application's. */
    public function releaseIfOwn(string $shownOwner): bool
    {
        $leaseToken = $this->decryptedToken($shownOwner);
        if ($leaseToken !== null) {
            // A transaction that kept another process's lease could take it again, and the two would share a token.
            $isOwn = str_starts_with($shownOwner, Terms::thisProcess() . ' ');
            $client = $isOwn ? $this->client : $this->client->without(Safeguard::OutlastTransaction);
            $client->release($this->name, $leaseToken);
        }
        return $leaseToken !== null;
    }

    /** The lease that this object acquired or refreshed, for its fencing token and remaining time. */
    public function lease(): ?Lease
    {
        return $this->own?->lastSeen();
    }

    /** Whoever gets the owner string may release the lock, which then rolls back nothing here. */
    public function owner(): string
    {
        if ($lease = $this->lease()) {
            $lease->isHandedOn = true;
        }
        return $this->owner;
    }

    public function isOwnedByCurrentProcess(): bool
    {
        return $this->own?->isHeld() ?? $this->isOwnedBy($this->owner);
    }

    public function isOwnedBy(#[\SensitiveParameter] $owner): bool
    {
        return $owner === null ? $this->getCurrentOwner() === null : $this->leaseOf("$owner")?->isHeld() ?? false;
    }

    /** @return array<string, mixed> Without the owner string, which is as good as the lease token. */
    public function __debugInfo(): array
    {
        return ['name' => $this->name, 'seconds' => $this->seconds, 'lease' => $this->lease()];
    }

    /** An owner string is stored nowhere, so this returns what the lease shows in its place. */
    protected function getCurrentOwner(): ?string
    {
        return ($this->client->inspect($this->name)->getHolders()[0] ?? null)?->getOwner();
    }

    private function take(int $waitMs): bool
    {
        $this->hasFailed = true;
        $salt = bin2hex(random_bytes(16));
        $keptToken = $this->client->keptLeaseToken($this->name);
        $keptToken = preg_match(self::HEX_TOKEN, $keptToken ?? '') === 1 ? $keptToken : null;
        $leaseToken = $keptToken ?? self::leaseToken($this->owner, $salt);
        $retaken = $keptToken === null ? '' : ' retaken:' . self::cipherOf($this->owner)->encrypt($keptToken, $salt);
        $ciphertext = $this->cipher->encrypt($leaseToken, $salt);
        try {
            $this->own = PortableLease::acquire(
                $this->client,
                $this->name,
                self::ttlMs($this->seconds),
                $waitMs,
                owner: Terms::thisProcess() . "$retaken $ciphertext laravel:$salt",
                leaseToken: $leaseToken,
                longLived: $this->longLived,
                maxWaiters: $this->maxWaiters,
            );
        } catch (LockBusyException) {
            return false;
        }
        $this->own->pass();
        $this->releasedInTime = $this->hasFailed = false;
        return true;
    }

    private function use(mixed $callback): mixed
    {
        if (!is_callable($callback)) {
            Shutdown::forget($this->lease()); // Such a lock is often released by a later job.
            return true;
        }
        Scope::current()->guards->add($this->lease(), isCallback: true);
        try {
            $result = $callback();
        } finally {
            $held = $this->releaseAfterCallback();
        }
        return $held ? $result : throw new LeaseLostException("the lease on '$this->name' ended before the work did");
    }

    /** Returns whether the lock held until now, or until the callback itself released it. */
    private function releaseAfterCallback(): bool
    {
        $hadTimeLeft = $this->lease()?->remainingMs() > 0;
        try {
            return $this->release() || $this->releasedInTime;
        } catch (LockException) {
            return $hadTimeLeft; // The callback's own outcome matters more.
        }
    }

    /** The current holder's lease, with the lease token that it would have if $owner had acquired it. */
    private function leaseOf(#[\SensitiveParameter] string $owner, bool $toRelease = false): ?PortableLease
    {
        $tokenOf = static fn (string $shownOwner) => self::ownersToken($owner, $shownOwner);
        $lock = $toRelease
            ? $this->client->inspectToRelease($this->name, $tokenOf)
            : $this->client->inspect($this->name);
        $holder = $lock->getHolders()[0] ?? null;
        if (($leaseToken = $tokenOf($holder?->getOwner() ?? '')) === null) {
            return null;
        }
        $leaseToken = new \SensitiveParameterValue($leaseToken);
        return new PortableLease($this->client, $this->name, $leaseToken, $holder->getFencingToken());
    }

    private function decryptedToken(string $shownOwner): ?string
    {
        $isLaravel = preg_match(self::SHOWN_OWNER, $shownOwner, $shown) === 1;
        return $isLaravel ? $this->cipher->decrypt($shown['ciphertext'], $shown['salt']) : null;
    }

    private static function ownersToken(#[\SensitiveParameter] string $owner, string $shownOwner): ?string
    {
        return preg_match(self::SHOWN_OWNER, $shownOwner, $shown) === 1
            ? self::cipherOf($owner)->decrypt($shown['retaken'], $shown['salt'])
                ?? self::leaseToken($owner, $shown['salt'])
            : null;
    }

    private static function leaseToken(#[\SensitiveParameter] string $owner, string $salt): string
    {
        return hash_hmac('sha256', $owner, $salt);
    }

    private static function cipherOf(#[\SensitiveParameter] string $owner): OwnerCipher
    {
        return new OwnerCipher(["owner $owner"]);
    }

    private static function ttlMs(float $seconds): int
    {
        return $seconds > 0 ? FrameworkInput::ttlMs($seconds) : LockClient::FOREVER;
    }
}

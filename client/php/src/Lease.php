<?php

declare(strict_types=1);

namespace Fenceline;

use Fenceline\Exception\ClientClosedException;
use Fenceline\Exception\LeaseLostException;
use Fenceline\Exception\LockBusyException;
use Fenceline\Exception\LockException;
use Fenceline\Exception\UnavailableException;
use Fenceline\Internal\Channel;
use Fenceline\Internal\Clock;
use Fenceline\Internal\Grant;
use Fenceline\Internal\LeaseCalls;
use Fenceline\Internal\Limits;
use Fenceline\Internal\OwnLeases;
use Fenceline\Internal\Renewals;
use Fenceline\Internal\Shutdown;
use Fenceline\Internal\SoleLease;
use Fenceline\Internal\Terms;
use Fenceline\Transactions\DeadlockCheck;
use Fenceline\Transactions\Scope;

/**
 * One hold on a lock. Unless it has a watchdog, call renew() before remainingMs() reaches zero.
 *
 * @final Tests may mock it.
 */
class Lease
{
    private const ASK_MS = 1_000;

    /** @internal Whether another process may have extended it, so that this one's clock proves no loss. */
    public bool $isPortable = false;
    /** @internal Whether another process is expected to release it. */
    public bool $isHandedOn = false;
    /** @internal Whether it was found by its lease token, and not acquired. */
    public bool $isResumed = false;
    /** @internal Whether its release neither waits for a transaction nor fails one. */
    public bool $ignoresTransactions = false;

    private readonly int $pid;
    /** Null while it is being acquired. */
    private ?int $fencingToken = null;
    private float $safeUntilMs = -INF;
    /** The clock's jumps that came before it, or that a gateway has been asked about. */
    private float $knownJumpsMs;
    /** Null if it has no watchdog, or that has stopped. */
    private ?Renewals $renewals = null;
    /** A swap that has had no answer. */
    private ?Terms $swapping = null;
    /** Whether it held until release() was called. Null before that. */
    private ?bool $heldToTheEnd = null;
    private bool $released = false;
    private bool $isRetaken = false;
    /** It stays exclusive until its transaction has ended. */
    private bool $downgradesLater = false;

    private function __construct(private LeaseCalls $calls, private Terms $terms)
    {
        $this->pid = (int) getmypid();
        $this->knownJumpsMs = Clock::$jumpedMs;
    }

    /** @internal Use LockClient. */
    public static function acquire(LeaseCalls $calls, Terms $terms, int $waitMs, ?\Closure $meanwhile = null): self
    {
        Limits::range('waitMs', $waitMs, 0, Limits::MAX_WAIT_MS);
        if (SoleLease::isFree()) {
            $lease = self::queue($calls, $terms, $waitMs, $meanwhile);
            SoleLease::isFree() ? SoleLease::keep($lease, $terms) : Scope::current()->guards->granted($lease, $terms);
            return $lease;
        }
        $scope = Scope::current();
        $meanwhile = $scope->transactions() === [] ? $meanwhile : DeadlockCheck::during($calls, $meanwhile);
        $lease = $scope->kept->retake($calls, $terms, $waitMs, $meanwhile)
            ?? self::queue($calls, $terms, $waitMs, $meanwhile);
        $scope->guards->granted($lease, $terms);
        return $lease;
    }

    private static function queue(LeaseCalls $calls, Terms $terms, int $waitMs, ?\Closure $meanwhile): self
    {
        $blocksHolder = $waitMs > 0 && OwnLeases::wouldBlockHolder($calls->channel, $terms->name);
        $lease = new self($calls, $terms);
        Shutdown::watch($lease); // Before the call, since the script may die while it waits.
        try {
            $lease->accept($grant = $calls->acquire($terms, $blocksHolder ? 0 : $waitMs, meanwhile: $meanwhile));
            $lease->startWatchdog($grant);
        } catch (\Throwable $failure) {
            Shutdown::forget($lease);
            if ($calls->inDoubt() || !$failure instanceof LockException || $failure->status === Status::Internal) {
                $calls->abandon($terms->ttlMs);
            }
            throw $blocksHolder && $failure instanceof LockBusyException ? new LockException(
                "another fiber or coroutine of this process holds '$terms->name', and a wait would block it:"
                . " try again from the event loop without a wait, or turn on Swoole's hooks",
                Status::FailedPrecondition,
            ) : $failure;
        }
        OwnLeases::add($lease);
        return $lease;
    }

    /** @internal Use LockClient. */
    public static function resume(LeaseCalls $calls, int $fencingToken): self
    {
        $lease = new self($calls, new Terms($calls->name, Limits::MIN_TTL_MS));
        $lease->isResumed = true;
        $lease->load($fencingToken);
        return $lease;
    }

    public function name(): string
    {
        return substr($this->terms->name, strlen($this->calls->prefix));
    }

    /** Present it to the guarded resource with the first read and with every write. Only swap() changes it. */
    public function fencingToken(): int
    {
        return (int) $this->fencingToken;
    }

    public function mode(): Mode
    {
        return $this->downgradesLater || $this->swapping?->mode === Mode::Shared ? Mode::Shared : $this->terms->mode;
    }

    /**
     * How long it surely still holds. Zero once released, lost or closed, and in a forked child.
     * It makes a call only if its watchdog must move to another gateway, or the clock has jumped past its end.
     */
    public function remainingMs(): int
    {
        $heldForMs = $this->channel()->isClosed ? 0 : $this->heldForMs();
        return $heldForMs > 0 && $this->renewals?->keepUp($this->safeUntilMs) ? $this->heldForMs() : $heldForMs;
    }

    /**
     * Makes the lease last at least $ttlMs from now. Default: the length that it was acquired with.
     *
     * @throws LeaseLostException Stop the guarded work.
     * @throws UnavailableException It still holds for remainingMs().
     */
    public function renew(?int $ttlMs = null): void
    {
        $ttlMs = Limits::ttlMs($ttlMs ?? $this->terms->ttlMs);
        $this->whileHeld(function () use ($ttlMs): void {
            $grant = $this->calls->renew($ttlMs, fn (int $token) => $token === $this->fencingToken, $this->safeUntilMs);
            $this->safeUntilMs = max($this->safeUntilMs, $grant->safeUntilMs);
            $this->renewals?->keepUp($this->safeUntilMs, evenIfPaused: true);
        });
    }

    /**
     * Swaps it, in one step and without waiting, for a lease of another mode or a shorter life,
     * which has a new fencing token.
     *
     * @throws LockBusyException Other holders are in the way, and the lease is as it was.
     * @throws UnavailableException The swap may have happened. mode() and remainingMs() return what both leases allow.
     * @throws LeaseLostException
     */
    public function swap(?Mode $mode = null, ?int $ttlMs = null): void
    {
        $terms = $this->terms->with($mode, $ttlMs);
        $this->swapTo($terms, $mode === null ? $this->mode() : $mode);
    }

    /**
     * Safe to repeat. Does nothing in a forked child. Inside a transaction, the lock stays taken until that ends.
     *
     * @param int $cooldownMs Keeps the lock taken for this long from now.
     * @return bool Whether the lease held until now.
     * @throws UnavailableException The lease still has time. This process sends the release again later.
     */
    public function release(int $cooldownMs = 0): bool
    {
        Limits::range('cooldownMs', $cooldownMs, 0, Limits::MAX_COOLDOWN_MS);
        if ($this->pid !== getmypid()) {
            return false;
        }
        $isFirst = $this->heldToTheEnd === null;
        $mayBeKept = SoleLease::$lease !== $this && !$this->ignoresTransactions;
        if ($mayBeKept && Scope::current()->keeps($this->calls) && $this->heldForMs() > 0) {
            Scope::current()->kept->keep($this->calls, $this->heir(), $cooldownMs);
            [$this->heldToTheEnd, $this->released, $isFirst] = [true, true, false];
        }
        $this->heldToTheEnd ??= $this->heldForMs() > 0;
        Shutdown::forget($this);
        $this->renewals?->preferGateway();
        $endsByMs = $this->safeUntilMs + ($this->terms->watchdog?->graceMs ?? 0);
        try {
            if (!$this->released && !$this->calls->release($cooldownMs, $endsByMs) && $isFirst) {
                $this->heldToTheEnd = false;
            }
            $this->released = true;
        } catch (UnavailableException $failure) {
            if ($cooldownMs > 0 || Clock::msUntil($this->safeUntilMs) > 0) {
                throw $failure;
            }
        } finally {
            $this->renewals?->stop($this->released);
            $this->renewals = null;
            if (SoleLease::$lease === $this) {
                SoleLease::$lease = null;
            } elseif ($isFirst) {
                Scope::current()->guards->drop($this->calls, !$this->heldToTheEnd && !$this->ignoresTransactions);
            }
        }
        return $this->heldToTheEnd;
    }

    /**
     * Asks what the lease is now, if another process may have renewed, swapped or released it.
     *
     * @throws LeaseLostException
     */
    public function reload(): void
    {
        $hasEnded = $this->terms->watchdog === null ? $this->heldToTheEnd !== null : $this->heldForMs() === 0;
        if ($hasEnded || $this->pid !== getmypid()) {
            throw $this->lost('has ended');
        }
        try {
            $this->settleSwap();
            $this->load($this->fencingToken());
        } catch (LeaseLostException $loss) {
            $this->lose();
            throw $loss;
        }
    }

    /** Lets it outlive the script, until its time is up. With $unlessFatal, a fatal error still releases it. */
    public function detach(bool $unlessFatal = false): void
    {
        $this->isHandedOn = $this->isHandedOn || !$unlessFatal;
        $unlessFatal ? Shutdown::watch($this, onlyIfFatal: true) : Shutdown::forget($this);
    }

    /**
     * @internal Runs $work and releases, as LockClient::withLock() says.
     * @template T
     * @param callable(self): T $work
     * @return T
     */
    public function guard(callable $work): mixed
    {
        if (SoleLease::$lease === $this) {
            SoleLease::$isCallback = true;
        } else {
            Scope::current()->guards->add($this, isCallback: true);
        }
        try {
            $result = $work($this);
        } finally {
            try {
                $held = $this->release();
            } catch (LockException) {
                // The work's own outcome matters more, and the release is sent again later.
                $held = $this->heldToTheEnd;
            }
        }
        if ($this->channel()->isClosed) {
            throw new ClientClosedException();
        }
        return $held ? $result : throw $this->lost('ended before the work did');
    }

    /** @internal Whether this process is acquiring or holding it. */
    public function isOpen(): bool
    {
        return $this->fencingToken === null ? $this->pid === getmypid() : $this->heldForMs() > 0;
    }

    /** @internal It keeps the time that the watchdog has won. */
    public function stopWatchdog(): void
    {
        if ($this->pid === getmypid()) {
            $this->safeUntilMs = $this->renewals?->safeUntilMs($this->safeUntilMs) ?? $this->safeUntilMs;
            $this->renewals?->stop();
            $this->renewals = null;
        }
    }

    /** @internal No work was done under it since it was acquired, so a transaction needn't keep it. */
    public function markUnused(): void
    {
        $this->ignoresTransactions = !$this->isRetaken;
    }

    /** @internal Takes the lease over, watchdog included, while its transaction keeps it. */
    public function heir(): self
    {
        OwnLeases::add($heir = clone $this);
        [$this->renewals, $heir->downgradesLater] = [null, false];
        return $heir;
    }

    /** @internal Makes an heir the lease that these calls ask for. */
    public function retake(LeaseCalls $calls, Terms $terms): void
    {
        $this->swapTo($terms, $terms->mode);
        $this->calls = $calls->withTokenOf($this->calls);
        [$this->isRetaken, $this->isPortable, $this->isHandedOn] = [true, false, false];
    }

    /** @internal */
    public function calls(): LeaseCalls
    {
        return $this->calls;
    }

    /** @internal */
    public function channel(): Channel
    {
        return $this->calls->channel;
    }

    /** @return array<string, mixed> */
    public function __debugInfo(): array
    {
        return ['name' => $this->name(), 'fencingToken' => $this->fencingToken, 'remainingMs' => $this->heldForMs()];
    }

    /** A copy would go on claiming the lock after the original had released it. */
    private function __clone()
    {
    }

    private function heldForMs(): int
    {
        if ($this->heldToTheEnd !== null || $this->pid !== getmypid()) {
            return 0;
        }
        $renewals = $this->renewals;
        $safeUntilMs = $renewals?->safeUntilMs($this->safeUntilMs);
        if ($renewals !== null && $renewals === $this->renewals) { // A signal handler may have stopped it meanwhile.
            $this->safeUntilMs = $safeUntilMs;
        }
        $heldForMs = Clock::msUntil($this->safeUntilMs) ?: $this->askAfterJump();
        if ($heldForMs === 0 && $this->renewals !== null) {
            $this->lose();
        }
        return $heldForMs;
    }

    /** Only a gateway knows whether the machine was suspended, or its clock was set. Returns the time left. */
    private function askAfterJump(): int
    {
        $withoutJumpMs = $this->safeUntilMs + Clock::$jumpedMs - $this->knownJumpsMs;
        $this->knownJumpsMs = Clock::$jumpedMs;
        if ($withoutJumpMs > Clock::nowMs() && $this->swapping === null) {
            try {
                $isOwn = fn (int $token) => $token === $this->fencingToken;
                $grant = $this->calls->renew(Limits::MIN_TTL_MS, $isOwn, Clock::nowMs() + self::ASK_MS);
                $this->safeUntilMs = $grant->safeUntilMs;
            } catch (LockException $failure) {
                $this->calls->noteRenewal($failure);
            }
        }
        return Clock::msUntil($this->safeUntilMs);
    }

    /** No later message of the watchdog brings it back. */
    private function lose(): void
    {
        $this->stopWatchdog();
        $this->safeUntilMs = -INF;
    }

    private function accept(Grant $grant): void
    {
        $this->fencingToken = $grant->fencingToken;
        $this->safeUntilMs = $grant->safeUntilMs;
    }

    /** @param ?Grant $grant That of a Hold. Without one, this makes a Hold. */
    private function startWatchdog(?Grant $grant = null): void
    {
        if ($this->terms->watchdog !== null) {
            $this->renewals = new Renewals($this->calls, $this->terms->watchdog, $this->fencingToken());
            $grant === null ? $this->remainingMs() : $this->renewals->adopt($grant);
        }
    }

    /**
     * Only a renewal proves that the lease is held, so this sends the shortest one. But while the gateways restore
     * Redis, it can renew a lease that another process has swapped or released. Inspect waits until they have finished.
     */
    private function load(int $lowestFencingToken): void
    {
        $renew = fn () => $this->calls->renew(Limits::MIN_TTL_MS, fn (int $token) => $token >= $lowestFencingToken);
        do {
            $grant = $renew();
            $lock = $this->calls->inspect()->getLock();
            $terms = Terms::of($lock, $grant);
            $listsAll = count($lock->getHolders()) === $lock->getHolderCount();
        } while ($terms === null || (!$listsAll && $renew()->fencingToken !== $grant->fencingToken));
        $this->terms = $grant->fencingToken === $this->fencingToken ? $this->terms : $terms;
        $this->accept($grant);
    }

    private function whileHeld(\Closure $call): void
    {
        if ($this->remainingMs() === 0) {
            throw $this->channel()->isClosed ? new ClientClosedException() : $this->lost('has ended');
        }
        try {
            $this->settleSwap();
            $call();
            $this->calls->noteRenewal(null);
        } catch (LockException $failure) {
            $failure instanceof LockBusyException || $this->calls->noteRenewal($failure);
            $failure instanceof LeaseLostException && $this->lose();
            throw $failure;
        }
    }

    /** A writer lets nobody in before its transaction has ended, since they would read old rows. */
    private function swapTo(Terms $terms, Mode $mode): void
    {
        $isWriter = $this->terms->mode === Mode::Exclusive && $this->terms->maxHolders === null;
        $staysWriter = $isWriter && Scope::current()->keeps($this->calls);
        $this->whileHeld(fn () => $this->sendSwap($staysWriter ? $terms->with(Mode::Exclusive, null) : $terms));
        $this->downgradesLater = $mode === Mode::Shared && $this->terms->mode !== Mode::Shared;
        if ($this->downgradesLater) {
            Scope::current()->postpone(function (): void {
                $ttlMs = $this->terms->watchdog === null ? max($this->heldForMs(), Limits::MIN_TTL_MS) : null;
                $this->downgradesLater && $this->swap(Mode::Shared, $ttlMs);
            });
        }
    }

    /** Nothing else may be sent until an unanswered swap has been repeated. */
    private function settleSwap(): void
    {
        try {
            if ($this->swapping !== null) {
                $this->sendSwap($this->swapping);
            }
        } catch (LockBusyException) {
            return; // The old lease stands.
        }
    }

    private function sendSwap(Terms $terms): void
    {
        $this->stopWatchdog();
        $before = $this->safeUntilMs;
        $isRepeat = $this->swapping !== null;
        $this->swapping = $terms;
        $this->safeUntilMs = min($before, (new Grant(0, Clock::nowMs(), $terms->ttlMs))->safeUntilMs);
        try {
            $this->accept($this->calls->acquire($terms, 0, $this->fencingToken()));
        } catch (LockBusyException $busy) {
            $this->swapping = null;
            if (!$isRepeat && !$this->calls->inDoubt()) {
                $this->safeUntilMs = $before;
            }
            $this->startWatchdog();
            throw $busy;
        }
        $this->terms = $terms;
        $this->swapping = null;
        $this->startWatchdog();
    }

    private function lost(string $how): LeaseLostException
    {
        $how = $this->pid === getmypid() ? $how : 'belongs to the process that this one was forked from';
        return $this->calls->loss("the lease on '{$this->name()}' $how");
    }
}

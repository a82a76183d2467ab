<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;
use Fenceline\Mode;
use Fenceline\V1;

/** @internal The lease that a caller asks for, checked. */
final class Terms
{
    public readonly string $owner;

    public function __construct(
        public readonly string $name,
        public readonly int $ttlMs,
        public readonly Mode $mode = Mode::Exclusive,
        public readonly ?int $maxHolders = null,
        public readonly int $maxWaiters = 0,
        ?string $owner = null,
    ) {
        Limits::name($name);
        Limits::ttlMs($ttlMs);
        Limits::range('maxHolders', $maxHolders ?? 1, 1, Limits::MAX_HOLDERS);
        Limits::range('maxWaiters', $maxWaiters, 0, Limits::MAX_UINT32);
        if ($maxHolders !== null && $mode === Mode::Shared) {
            throw LockException::invalid('maxHolders makes a semaphore, which cannot also be Mode::Shared');
        }
        $this->owner = Limits::text('owner', $owner ?? self::thisProcess(), 0, Limits::MAX_NOTE_BYTES);
    }

    public static function thisProcess(): string
    {
        return gethostname() . ':' . getmypid();
    }

    /** The same, with whatever is given changed. A mode makes it a lock where it was a semaphore. */
    public function with(?Mode $mode, ?int $ttlMs): self
    {
        $maxHolders = $mode === null ? $this->maxHolders : null;
        return new self($this->name, $ttlMs ?? $this->ttlMs, $mode ?? $this->mode, $maxHolders, 0, $this->owner);
    }

    public function request(\SensitiveParameterValue $leaseToken): V1\AcquireRequest
    {
        return (new V1\AcquireRequest())
            ->setName($this->name)
            ->setLongTtlMs($this->ttlMs)
            ->setLeaseToken($leaseToken->getValue())
            ->setOwner($this->owner)
            ->setMaxHolders($this->maxHolders ?? 0)
            ->setMaxWaiters($this->maxWaiters)
            ->setMode(match (true) {
                $this->maxHolders !== null => V1\Mode::MODE_SEMAPHORE,
                $this->mode === Mode::Shared => V1\Mode::MODE_SHARED,
                default => V1\Mode::MODE_EXCLUSIVE,
            });
    }
}

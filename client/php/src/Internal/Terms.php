<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;
use Fenceline\Mode;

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

    /** @return array<string, mixed> Its fields of an AcquireRequest. */
    public function request(): array
    {
        $request = ['name' => $this->name, 'longTtlMs' => $this->ttlMs, 'owner' => $this->owner];
        if ($this->maxWaiters !== 0) {
            $request['maxWaiters'] = $this->maxWaiters;
        }
        return $request + match (true) {
            $this->maxHolders !== null => ['mode' => 'MODE_SEMAPHORE', 'maxHolders' => $this->maxHolders],
            $this->mode === Mode::Shared => ['mode' => 'MODE_SHARED'],
            default => [],
        };
    }
}

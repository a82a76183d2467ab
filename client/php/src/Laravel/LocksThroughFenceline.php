<?php

declare(strict_types=1);

namespace Fenceline\Laravel;

use Illuminate\Cache\ArrayStore;
use Illuminate\Contracts\Cache\Lock;
use Illuminate\Contracts\Cache\Store;

/**
 * @internal For a subclass of a cache store: replaces its locks, and changes nothing else.
 *
 * Laravel and its packages ask what class a store is and what methods it has. A wrapper would change the answers.
 */
trait LocksThroughFenceline
{
    private Locks $fenceline;

    /** Copies a store that Laravel has built, since the stores' constructors differ between versions. */
    public function __construct(Store $original, Locks $locks)
    {
        foreach (get_object_vars($original) as $property => $value) {
            $this->$property = $value;
        }
        if ($original instanceof ArrayStore) {
            $this->storage = &$original->storage;
        }
        $this->fenceline = $locks;
    }

    public function lock($name, $seconds = 0, #[\SensitiveParameter] $owner = null): Lock
    {
        if ($this->fenceline->staysWithValues("$name")) {
            return parent::lock($name, $seconds, $owner);
        }
        // Laravel's own stores take numbers from config and env() as strings.
        $seconds = is_numeric($seconds) ? (float) $seconds : $seconds ?? 0;
        return $this->fenceline->lock("{$this->getPrefix()}", "$name", $seconds, $owner === null ? null : "$owner");
    }

    public function restoreLock($name, #[\SensitiveParameter] $owner): Lock
    {
        return $this->lock($name, 0, $owner);
    }

    public function flushLocks(): bool
    {
        $this->fenceline->flush();
        return true;
    }

    public function hasSeparateLockStore(): bool
    {
        return true;
    }
}

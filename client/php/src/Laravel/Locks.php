<?php

declare(strict_types=1);

namespace Fenceline\Laravel;

use Fenceline\Internal\Prefixes;
use Fenceline\LockClient;
use Fenceline\Safeguard;

/** @internal One application's locks, and the names that they have at the gateway. */
final class Locks
{
    /**
     * The names that Laravel makes. They are the same in every application, so each needs its own prefix.
     * Those of tasks, commands and jobs are meant to run out, or to last for as long as the work does.
     */
    private const FRAMEWORK_NAME = '~^(?:
        (?<longLived> framework[/\\\\](?:schedule|command)- | laravel_unique_job: | laravel-queue-overlap: )
        | illuminate:cache:flexible:lock:
        | aws:sqs:credentials:
        | (?<session> session:[a-zA-Z0-9]{40}$ )
    )~xD';

    /**
     * @param string $prefix Put before every name.
     * @param \Closure(string): string $frameworkPrefix Maps a store's prefix to the prefix for Laravel's own names.
     * @param Prefixes $longLived The application's own names that the alerts leave out.
     * @param bool $valuesAreShared Whether every host sees the same cached values.
     */
    public function __construct(
        private readonly LockClient $client,
        private readonly OwnerCipher $cipher,
        private readonly string $prefix,
        private readonly \Closure $frameworkPrefix,
        private readonly Prefixes $longLived,
        private readonly int $maxWaiters,
        private readonly bool $valuesAreShared,
    ) {
    }

    /** A unique job's lock is a mark that belongs with the job. It must not outlive a lost queue. */
    public function staysWithValues(string $name): bool
    {
        return $this->valuesAreShared && str_starts_with($name, 'laravel_unique_job:');
    }

    public function lock(
        string $storePrefix,
        string $name,
        float $seconds,
        #[\SensitiveParameter] ?string $owner,
    ): FencelineLock {
        $isMade = preg_match(self::FRAMEWORK_NAME, $name, $made, PREG_UNMATCHED_AS_NULL) === 1;
        $scope = $isMade ? ($this->frameworkPrefix)($storePrefix) : '';
        $longLived = isset($made['longLived']) || $this->longLived->cover($name);
        $fullName = $this->prefix . $scope . $name;
        $client = isset($made['session']) ? $this->client->without(Safeguard::CommitGuard) : $this->client;
        return new FencelineLock($client, $fullName, $seconds, $owner, $this->cipher, $longLived, $this->maxWaiters);
    }

    /** Ends every lease of this application, and no other. */
    public function flush(): void
    {
        foreach ($this->client->list($this->prefix) as $listed) {
            $lock = new FencelineLock($this->client, $listed->getName(), cipher: $this->cipher);
            foreach ($listed->getHolders() as $holder) {
                $lock->releaseIfOwn($holder->getOwner());
            }
        }
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Symfony;

use Fenceline\LockClient;
use Fenceline\Transactions\Scope;

/** @internal Symfony resets this service between the requests or messages of a worker. */
final class JobBoundary
{
    public function reset(): void
    {
        Scope::current()->endJob();
        LockClient::resendReleases();
    }
}

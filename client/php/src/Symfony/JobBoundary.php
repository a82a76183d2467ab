<?php

declare(strict_types=1);

namespace Fenceline\Symfony;

use Fenceline\Transactions\Scope;
use Psr\Log\LoggerInterface;

/** @internal Symfony resets this service between the requests or messages of a worker. */
final class JobBoundary
{
    public function __construct(private readonly ?LoggerInterface $logger)
    {
    }

    public function reset(): void
    {
        Scope::current()->betweenJobs(fn ($leak) => $this->logger?->error($leak->getMessage(), ['exception' => $leak]));
    }
}

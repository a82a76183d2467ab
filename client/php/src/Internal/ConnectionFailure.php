<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\UnavailableException;

/** @internal One attempt got no answer from its gateway. */
final class ConnectionFailure extends UnavailableException
{
    /**
     * @param bool $stale A kept connection was of no use, which says nothing against its gateway.
     * @param bool $lasting A certificate was refused, which waiting does not mend.
     * @param bool $unresolved The name's look-up failed, which may have taken longer than any time limit.
     */
    public function __construct(
        string $message,
        public readonly bool $stale = false,
        public readonly bool $lasting = false,
        public readonly bool $unresolved = false,
    ) {
        parent::__construct($message);
    }
}

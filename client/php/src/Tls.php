<?php

declare(strict_types=1);

namespace Fenceline;

use Fenceline\Exception\LockException;

/** Turns on TLS. Each argument is the path of a PEM file. */
final class Tls
{
    /**
     * @param ?string $caFile A private CA. Default: FENCELINE_CA, or else the system's roots.
     * @param ?string $certFile With $keyFile, the client's certificate for mutual TLS.
     *     Default: FENCELINE_CERT and FENCELINE_KEY.
     */
    public function __construct(
        public readonly ?string $caFile = null,
        public readonly ?string $certFile = null,
        #[\SensitiveParameter] public readonly ?string $keyFile = null,
    ) {
        if (($certFile === null) !== ($keyFile === null)) {
            throw LockException::invalid('certFile and keyFile must be given together');
        }
        foreach (get_object_vars($this) as $option => $file) {
            // The value stays out of the message: it may be a key that was pasted in place of its path.
            if ($file !== null && !(is_file($file) && is_readable($file))) {
                throw LockException::invalid("$option must be the path of a readable PEM file");
            }
        }
    }
}

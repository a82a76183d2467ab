<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/** @internal Reads files that are replaced while the process runs. */
final class Files
{
    /** Empty if the file can't be read. */
    public static function read(string $path): string
    {
        clearstatcache();
        // PHP remembers where links led, and Kubernetes replaces a secret by changing a link.
        if (@fileinode($path) !== @fileinode((string) realpath($path))) {
            clearstatcache(true);
        }
        return is_file($path) ? (string) @file_get_contents($path) : '';
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;
use Fenceline\Tls;

/** @internal One gateway's address, and the credentials for it. */
final class Endpoint
{
    private function __construct(
        public readonly string $address,
        public readonly string $host,
        public readonly ?Tls $tls,
        /** Changes with the TLS settings and their files, so that no stream that others made is reused. */
        public readonly string $tlsStamp,
        public readonly ?\SensitiveParameterValue $token,
    ) {
    }

    /**
     * @param string|list<string>|null $addresses
     * @return non-empty-list<self>
     */
    public static function all(
        string|array|null $addresses,
        #[\SensitiveParameter] ?string $token,
        ?Tls $tls,
        bool $allowInsecureToken,
    ): array {
        $token = self::bearer($token ?? self::environment('FENCELINE_TOKEN') ?? '');
        $addresses ??= self::environment('FENCELINE_ADDRESS') ?? '127.0.0.1:50051';
        $tlsStamp = $tls === null ? '' : self::stampOf($tls);
        $endpoints = [];
        foreach (preg_split('/[\s,]+/', implode(',', (array) $addresses), flags: PREG_SPLIT_NO_EMPTY) as $address) {
            $host = self::hostOf($address);
            if ($token !== null && $tls === null && !$allowInsecureToken && !self::isLoopback($host)) {
                throw LockException::invalid(
                    "the bearer token would go to $address in clear text: give tls, or set allowInsecureToken",
                );
            }
            $endpoints[] = new self($address, $host, $tls, $tlsStamp, $token);
        }
        return $endpoints ?: throw LockException::invalid('address must name at least one gateway');
    }

    private static function stampOf(Tls $tls): string
    {
        clearstatcache();
        $stamp = 'tls';
        foreach ([$tls->caFile, $tls->certFile, $tls->keyFile] as $file) {
            $stat = $file === null ? false : @stat($file);
            $stamp .= $stat === false ? ",$file" : ",$file $stat[dev] $stat[ino] $stat[size] $stat[mtime] $stat[ctime]";
        }
        return hash('xxh3', $stamp);
    }

    /** Symfony's .env files reach only $_ENV and $_SERVER. */
    private static function environment(string $name): ?string
    {
        $value = (string) ($_ENV[$name] ?? $_SERVER[$name] ?? getenv($name));
        return $value === '' ? null : $value;
    }

    private static function bearer(#[\SensitiveParameter] string $token): ?\SensitiveParameterValue
    {
        $token = trim(str_replace("\u{feff}", '', $token));
        if (preg_match('/[^ -~]/', $token) === 1) {
            throw LockException::invalid('token must be printable ASCII on one line');
        }
        return $token === '' ? null : new \SensitiveParameterValue($token);
    }

    private static function hostOf(string $address): string
    {
        $matched = preg_match('/^(\[[\da-f:.]+\]|[\w.-]+):(\d{1,5})$/iD', $address, $parts) === 1;
        if (!$matched || (int) $parts[2] < 1 || (int) $parts[2] > 65_535) {
            $shown = preg_replace('/.*@/s', '…@', $address);
            throw LockException::invalid("address must be HOST:PORT, such as 127.0.0.1:50051, not '$shown'");
        }
        return strtolower($parts[1]);
    }

    private static function isLoopback(string $host): bool
    {
        $isIpv4 = filter_var($host, FILTER_VALIDATE_IP, FILTER_FLAG_IPV4) !== false;
        return $host === 'localhost' || $host === '[::1]' || ($isIpv4 && str_starts_with($host, '127.'));
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;
use Fenceline\Tls;

/** @internal One gateway's address, and the credentials for it. */
final class Endpoint
{
    /** Whether no gateway has answered since the last new connection. The name may then lead somewhere new. */
    public bool $isSilent = false;
    /** Whether the host is a name, and not an IP address. */
    public readonly bool $hasName;

    private function __construct(
        public readonly string $address,
        public readonly string $host,
        public readonly ?Tls $tls,
        /** The same for the same TLS settings. */
        public readonly string $tlsId,
        public readonly ?\SensitiveParameterValue $token,
        public readonly ?TokenFile $tokenFile,
    ) {
        $this->hasName = $host[0] !== '[' && ip2long($host) === false;
    }

    /**
     * Takes LockClient's arguments, and for each that is null, the variables that the command reads.
     *
     * @param string|list<string>|null $addresses
     * @return non-empty-list<self>
     */
    public static function all(
        string|array|null $addresses,
        #[\SensitiveParameter] ?string $token,
        #[\SensitiveParameter] ?string $tokenFile,
        Tls|false|null $tls,
        ?bool $allowInsecureToken,
    ): array {
        $tokenFile = self::tokenFile($token, $tokenFile);
        $token = $tokenFile === null ? $token ?? self::variable('FENCELINE_TOKEN') : '';
        $token = $token === '' ? null : self::bearer($token);
        $addresses ??= self::setting('FENCELINE_ADDRESS') ?? '127.0.0.1:50051';
        $tls = $tls === false ? null : self::withDefaults($tls);
        $tlsId = $tls === null ? '' : hash('xxh3', "$tls->caFile\0$tls->certFile\0$tls->keyFile");
        $endpoints = [];
        foreach (preg_split('/[\s,]+/', implode(',', (array) $addresses), flags: PREG_SPLIT_NO_EMPTY) as $address) {
            $host = self::hostOf($address);
            $isExposed = ($token ?? $tokenFile) !== null && $tls === null && !self::isLoopback($host);
            if ($isExposed && !($allowInsecureToken ?? self::isOn('FENCELINE_ALLOW_INSECURE_TOKEN'))) {
                throw LockException::invalid(
                    "the bearer token would go to $address in clear text: give tls, or set allowInsecureToken",
                );
            }
            $endpoints[] = new self($address, $host, $tls, $tlsId, $token, $tokenFile);
        }
        return $endpoints ?: throw LockException::invalid('address must name at least one gateway');
    }

    /** Null if it can't be a token. */
    public static function cleanToken(#[\SensitiveParameter] string $typed): ?string
    {
        $token = trim(str_replace("\u{feff}", '', $typed));
        return preg_match('/^(["\']?)([ -~]*)\1$/D', $token, $parts) === 1 ? $parts[2] : null;
    }

    /** Null if it isn't set. */
    public static function readSwitch(string $name, #[\SensitiveParameter] mixed $typed): ?bool
    {
        return $typed === null ? null : filter_var($typed, FILTER_VALIDATE_BOOL, FILTER_NULL_ON_FAILURE)
            ?? throw LockException::invalid("$name must be true or false");
    }

    /** A number below 2^29 that changes with the TLS files. Zero without any. */
    public function tlsStamp(): int
    {
        $stamp = '';
        foreach ([$this->tls?->caFile, $this->tls?->certFile, $this->tls?->keyFile] as $file) {
            if ($file !== null) {
                clearstatcache();
                $stamp .= @fileinode($file) . ' ' . @filesize($file) . ' ' . @filectime($file) . ',';
            }
        }
        return crc32($stamp) >> 3;
    }

    private static function tokenFile(
        #[\SensitiveParameter] ?string $token,
        #[\SensitiveParameter] ?string $path,
    ): ?TokenFile {
        if ($token !== null) {
            return $path === null ? null : throw LockException::invalid('give token or tokenFile, not both');
        }
        $setting = $path === null ? 'FENCELINE_TOKEN_FILE' : 'tokenFile';
        $path ??= self::setting($setting);
        return $path === null ? null : new TokenFile($path, $setting);
    }

    private static function bearer(#[\SensitiveParameter] string $typed): ?\SensitiveParameterValue
    {
        $token = self::cleanToken($typed) ?? throw LockException::invalid('token must be printable ASCII on one line');
        return $token === '' ? null : new \SensitiveParameterValue($token);
    }

    private static function withDefaults(?Tls $tls): ?Tls
    {
        $files = [
            $tls?->caFile ?? self::setting('FENCELINE_CA'),
            $tls?->certFile ?? self::setting('FENCELINE_CERT'),
            $tls?->keyFile ?? self::setting('FENCELINE_KEY'),
        ];
        if ($files === [$tls?->caFile, $tls?->certFile, $tls?->keyFile]) {
            return $tls ?? (self::isOn('FENCELINE_TLS') ? new Tls() : null);
        }
        try {
            return new Tls(...$files);
        } catch (LockException $mistake) {
            $variables = ['caFile' => 'FENCELINE_CA', 'certFile' => 'FENCELINE_CERT', 'keyFile' => 'FENCELINE_KEY'];
            throw LockException::invalid(strtr($mistake->getMessage(), $variables));
        }
    }

    private static function isOn(string $name): bool
    {
        return self::readSwitch($name, self::setting($name)) ?? false;
    }

    /** Without the quotes and the comment that Docker's env files leave in a value. */
    private static function setting(string $name): ?string
    {
        $value = self::variable($name);
        if ($value !== '' && strpbrk($value = trim($value), '"\'#') !== false && !@is_file($value)) {
            $value = trim(preg_replace('/^(["\'])(.*?)\1\s*(?:#.*)?$|(?:^|\s)#.*/', '$2', $value));
        }
        return $value === '' ? null : $value;
    }

    /** Symfony's .env files reach only $_ENV and $_SERVER. */
    private static function variable(string $name): string
    {
        return (string) ($_ENV[$name] ?? $_SERVER[$name] ?? getenv($name));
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
        $isIpv4 = ip2long($host) !== false;
        return $host === 'localhost' || $host === '[::1]' || ($isIpv4 && str_starts_with($host, '127.'));
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Tls;

/** @internal The files for one handshake: those on the disk, or while these are not whole, the last that were. */
final class TlsFiles
{
    /** What `openssl x509 -addtrust serverAuth` appends to a certificate. */
    private const MARK = "\x30\x0c\x30\x0a\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x01";
    /** A file that has changed within this many seconds may still be being written. */
    private const SETTLE_SECONDS = 2;

    /** @var array<string, \SensitiveParameterValue> The contents of each group of files, by their paths. */
    private static array $lastGood = [];

    public readonly ?string $caFile;
    public readonly ?string $certFile;
    public readonly ?string $keyFile;
    /** @var list<resource> PHP takes only paths. Only this user can read the copies, which go with this object. */
    private array $copies = [];

    public function __construct(Tls $tls)
    {
        $this->caFile = $tls->caFile === null ? null : $this->usable([$tls->caFile], 'the CA file', true)[0];
        [$this->certFile, $this->keyFile] = $tls->certFile === null
            ? [null, null]
            : $this->usable([$tls->certFile, $tls->keyFile], 'the certificate and its key', false);
    }

    /**
     * @param list<string> $paths
     * @return list<string> In place of each, a path that has what the handshake needs.
     */
    private function usable(array $paths, string $what, bool $isCa): array
    {
        [$id, $onDisk] = [implode("\0", $paths), array_map(Files::read(...), $paths)];
        if (self::isWhole(...$onDisk)) {
            self::$lastGood[$id] = new \SensitiveParameterValue($onDisk);
        }
        $pems = (self::$lastGood[$id] ?? null)?->getValue() ?? throw new ConnectionFailure(
            "$what must be whole, in PEM, and " . ($isCa ? 'have a certificate' : 'match') . ": $paths[0]",
            lasting: abs(time() - max(array_map(static fn ($path) => @filectime($path), $paths)))
                > self::SETTLE_SECONDS,
        );
        foreach ($isCa ? array_map(self::withIntermediatesTrusted(...), $pems) : $pems as $index => $pem) {
            if ($pem !== $onDisk[$index] && ($copy = tmpfile()) && fwrite($copy, $pem) === strlen($pem)) {
                $paths[$index] = stream_get_meta_data($this->copies[] = $copy)['uri'];
            }
        }
        return $paths;
    }

    private static function isWhole(
        #[\SensitiveParameter] string $certificates,
        #[\SensitiveParameter] ?string $key = null,
    ): bool {
        return preg_match('/-----END [A-Z\d ]*CERTIFICATE-----/', $certificates) === 1
            && substr_count($certificates, '-----BEGIN ') === preg_match_all('/-----END [^-]+-----/', $certificates)
            && ($key === null || @openssl_x509_check_private_key($certificates, [$key, '']));
    }

    /** OpenSSL trusts an intermediate CA only if its root is in the file too, or if it is marked as trusted. */
    private static function withIntermediatesTrusted(string $pems): string
    {
        return preg_replace_callback(
            '/-----BEGIN CERTIFICATE-----([^-]+)-----END CERTIFICATE-----/',
            static function (array $match): string {
                $certificate = openssl_x509_parse($match[0]);
                $lines = chunk_split(base64_encode(base64_decode($match[1]) . self::MARK), 64, "\n");
                return $certificate === false || $certificate['subject'] === $certificate['issuer']
                    ? $match[0]
                    : "-----BEGIN TRUSTED CERTIFICATE-----\n$lines-----END TRUSTED CERTIFICATE-----";
            },
            $pems,
        );
    }
}

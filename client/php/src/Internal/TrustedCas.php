<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/**
 * @internal The CA file for one handshake. OpenSSL trusts an intermediate CA only if its root is in the file
 * too, or if it is marked as trusted. PHP can't turn that rule off, so this makes a marked copy.
 */
final class TrustedCas
{
    /** What `openssl x509 -addtrust serverAuth` appends to a certificate. */
    private const MARK = "\x30\x0c\x30\x0a\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x01";

    public readonly string $path;
    /** @var resource|false The copy is removed with this object. */
    private mixed $copy = false;

    public function __construct(string $caFile)
    {
        $pems = is_readable($caFile) ? (string) file_get_contents($caFile) : '';
        $marked = preg_replace_callback(
            '/-----BEGIN CERTIFICATE-----([^-]+)-----END CERTIFICATE-----/',
            static fn (array $match): string => self::isIntermediate($match[0]) ? self::marked($match[1]) : $match[0],
            $pems,
        );
        if ($marked !== $pems) {
            $this->copy = tmpfile();
        }
        $isCopied = $this->copy !== false && fwrite($this->copy, $marked) === strlen($marked);
        $this->path = $isCopied ? stream_get_meta_data($this->copy)['uri'] : $caFile;
    }

    private static function isIntermediate(string $pem): bool
    {
        $certificate = openssl_x509_parse($pem);
        return $certificate !== false && $certificate['subject'] !== $certificate['issuer'];
    }

    private static function marked(string $base64): string
    {
        $lines = chunk_split(base64_encode(base64_decode($base64) . self::MARK), 64, "\n");
        return "-----BEGIN TRUSTED CERTIFICATE-----\n$lines-----END TRUSTED CERTIFICATE-----";
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Laravel;

/**
 * @internal Lets an application, and nobody else, end its own locks from any of its processes.
 *
 * Each lease shows its lease token in its owner, encrypted with the application's key.
 */
final class OwnerCipher
{
    private const CIPHER = 'aes-256-gcm';
    private const TAG_BYTES = 16;

    /** @var list<\SensitiveParameterValue> */
    private array $keys = [];

    /**
     * @param list<string> $secrets The first encrypts, and any can decrypt. With none, nothing is encrypted.
     * @param string $application Tells applications apart that share a secret.
     */
    public function __construct(#[\SensitiveParameter] array $secrets = [], string $application = '')
    {
        foreach ($secrets as $secret) {
            $this->keys[] = new \SensitiveParameterValue(hash_hkdf('sha256', $secret, 32, "fenceline $application"));
        }
    }

    /**
     * @param string $leaseToken In hexadecimal.
     * @param string $salt Never used before.
     */
    public function encrypt(#[\SensitiveParameter] string $leaseToken, string $salt): string
    {
        if ($this->keys === []) {
            return '-';
        }
        $key = $this->keys[0]->getValue();
        $encrypted = openssl_encrypt((string) hex2bin($leaseToken), self::CIPHER, $key, OPENSSL_RAW_DATA, $salt, $tag);
        return base64_encode($tag . $encrypted);
    }

    /** Returns the lease token, or null if another application encrypted it. */
    public function decrypt(string $ciphertext, string $salt): ?string
    {
        $bytes = (string) base64_decode($ciphertext);
        [$tag, $encrypted] = [substr($bytes, 0, self::TAG_BYTES), substr($bytes, self::TAG_BYTES)];
        foreach ($encrypted === '' ? [] : $this->keys as $key) {
            $leaseToken = openssl_decrypt($encrypted, self::CIPHER, $key->getValue(), OPENSSL_RAW_DATA, $salt, $tag);
            if ($leaseToken !== false) {
                return bin2hex($leaseToken);
            }
        }
        return null;
    }
}

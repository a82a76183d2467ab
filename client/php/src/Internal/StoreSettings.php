<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;
use Fenceline\LockClient;
use Fenceline\Safeguard;
use Fenceline\Tls;

/**
 * @internal Builds the client that a Laravel store or a Symfony DSN describes. A setting that is missing or empty
 * leaves the choice to the client's environment variables. An error never quotes a value, which may be the token.
 */
final class StoreSettings
{
    private const TLS_FILES = ['caFile', 'certFile', 'keyFile'];

    /**
     * @param array<string, mixed> $settings With the keys of a Laravel store.
     * @param ?LockClient $standIn A test's, in place of the one that the settings describe.
     */
    public static function client(#[\SensitiveParameter] array $settings, ?LockClient $standIn): LockClient
    {
        $settings = self::given($settings);
        $client = $standIn ?? new LockClient(
            $settings['address'] ?? null,
            $settings['token'] ?? null,
            self::tls($settings),
            Endpoint::readSwitch("'allow_insecure_token'", $settings['allow_insecure_token'] ?? null),
            filter_var($settings['retry_ms'] ?? LockClient::RETRY_MS, FILTER_VALIDATE_INT, FILTER_NULL_ON_FAILURE)
                ?? throw LockException::invalid("'retry_ms' must be a whole number"),
            $settings['token_file'] ?? null,
        );
        return $client->without(...Safeguard::listed($settings['without'] ?? []));
    }

    /** @param array<string, mixed> $settings */
    private static function tls(#[\SensitiveParameter] array $settings): Tls|false|null
    {
        $files = $settings['tls'] ?? null;
        $files = is_array($files) ? $files : Endpoint::readSwitch("'tls'", $files);
        if ($files === null || $files === false) {
            return $files;
        }
        $files = self::given($files === true ? [] : $files);
        return array_diff(array_keys($files), self::TLS_FILES) === []
            ? new Tls(...$files)
            : throw LockException::invalid("'tls' takes " . implode(', ', self::TLS_FILES));
    }

    /**
     * @param array<mixed> $values
     * @return array<mixed>
     */
    private static function given(#[\SensitiveParameter] array $values): array
    {
        $trimmed = array_map(static fn (mixed $value) => is_string($value) ? trim($value) : $value, $values);
        return array_filter($trimmed, static fn (mixed $value) => $value !== null && $value !== '');
    }
}

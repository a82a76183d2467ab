<?php

declare(strict_types=1);

namespace Fenceline\Symfony;

use Fenceline\Exception\LockException;
use Fenceline\Internal\FrameworkInput;
use Fenceline\Internal\StoreSettings;
use Fenceline\LockClient;
use Symfony\Component\Lock;
use Symfony\Component\Semaphore;

/**
 * @internal Builds a store from `fenceline://TOKEN@HOST:PORT,HOST:PORT?OPTION=VALUE`, and leaves any other
 * connection to Symfony. An error never quotes an option, since a typing mistake can put the token there.
 */
final class Dsn
{
    private const OPTIONS = [
        'tls', 'ca_file', 'cert_file', 'key_file', 'allow_insecure_token', 'retry_ms', 'prefix', 'long_lived',
        'without', 'token_file',
    ];
    private const FORM = '~^fenceline://(?::?(?<token>[^?]*)@)?(?<hosts>[^?/]*)/?(?:\?(?<query>.*))?$~iD';

    /** @param ?LockClient $standIn A test's, in place of the one that the DSN describes. */
    public static function lockStore(
        #[\SensitiveParameter] object|string $dsn,
        ?LockClient $standIn = null,
    ): Lock\PersistingStoreInterface {
        return self::isOurs($dsn)
            ? new FencelineStore(...self::parse($dsn, $standIn))
            : Lock\Store\StoreFactory::createStore($dsn);
    }

    public static function semaphoreStore(
        #[\SensitiveParameter] object|string $dsn,
        ?LockClient $standIn = null,
    ): Semaphore\PersistingStoreInterface {
        return self::isOurs($dsn)
            ? new FencelineSemaphoreStore(...self::parse($dsn, $standIn))
            : Semaphore\Store\StoreFactory::createStore($dsn);
    }

    /** Also with a slip in it, since Symfony's error would quote the token. */
    private static function isOurs(#[\SensitiveParameter] object|string $dsn): bool
    {
        return is_string($dsn) && preg_match('/^[\s"\']*fenceline/i', $dsn) === 1;
    }

    /** @return array{client: LockClient, prefix: string, longLived: string} */
    private static function parse(#[\SensitiveParameter] string $dsn, ?LockClient $standIn): array
    {
        $dsn = preg_replace('/^(["\'])(.*)\1$/D', '$2', trim($dsn)); // Docker's env files keep the quotes.
        if (preg_match(self::FORM, $dsn, $parts, PREG_UNMATCHED_AS_NULL) !== 1) {
            throw LockException::invalid('the DSN must have the form fenceline://TOKEN@HOST:PORT?OPTION=VALUE');
        }
        if (FrameworkInput::hasEnvFileSlip($parts['query'] ?? '')) {
            throw LockException::invalid(
                "the DSN's options have quotes, a comment or an unexpanded variable: remove or percent-encode them",
            );
        }
        parse_str($parts['query'] ?? '', $options);
        $options = array_change_key_case($options);
        if (array_diff(array_keys($options), self::OPTIONS) !== [] || array_filter($options, is_array(...)) !== []) {
            throw LockException::invalid("the DSN's options are " . implode(', ', self::OPTIONS));
        }
        $files = array_filter([
            'caFile' => $options['ca_file'] ?? '',
            'certFile' => $options['cert_file'] ?? '',
            'keyFile' => $options['key_file'] ?? '',
        ]);
        $client = StoreSettings::client([
            'address' => $parts['hosts'] === '' ? null : array_map(self::withPort(...), explode(',', $parts['hosts'])),
            'token' => rawurldecode($parts['token'] ?? ''),
            'tls' => $files ?: self::flag($options, 'tls'),
            'allow_insecure_token' => self::flag($options, 'allow_insecure_token'),
        ] + $options, $standIn);
        return ['client' => $client, 'prefix' => $options['prefix'] ?? '', 'longLived' => $options['long_lived'] ?? ''];
    }

    private static function withPort(string $host): string
    {
        return preg_match('/:\d+$/', $host = trim($host)) === 1 ? $host : "$host:50051";
    }

    /** @param array<string, string> $options An option with no value is on. */
    private static function flag(#[\SensitiveParameter] array $options, string $name): ?string
    {
        return ($options[$name] ?? null) === '' ? 'true' : $options[$name] ?? null;
    }
}

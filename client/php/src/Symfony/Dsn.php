<?php

declare(strict_types=1);

namespace Fenceline\Symfony;

use Fenceline\Exception\LockException;
use Fenceline\Internal\FrameworkInput;
use Fenceline\LockClient;
use Fenceline\Safeguard;
use Fenceline\Tls;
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
        'without',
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

    private static function isOurs(#[\SensitiveParameter] object|string $dsn): bool
    {
        return is_string($dsn) && stripos(trim($dsn), 'fenceline:') === 0;
    }

    /** @return array{client: LockClient, prefix: string, longLived: string} */
    private static function parse(#[\SensitiveParameter] string $dsn, ?LockClient $standIn): array
    {
        if (preg_match(self::FORM, trim($dsn), $parts, PREG_UNMATCHED_AS_NULL) !== 1) {
            throw LockException::invalid('the DSN must have the form fenceline://TOKEN@HOST:PORT?OPTION=VALUE');
        }
        if (FrameworkInput::hasEnvFileSlip($parts['query'] ?? '')) {
            throw LockException::invalid(
                "the DSN's options have quotes, a comment or an unexpanded variable: remove or percent-encode them",
            );
        }
        parse_str($parts['query'] ?? '', $options);
        if (array_diff(array_keys($options), self::OPTIONS) !== [] || array_filter($options, is_array(...)) !== []) {
            throw LockException::invalid("the DSN's options are " . implode(', ', self::OPTIONS));
        }
        $files = [$options['ca_file'] ?? null, $options['cert_file'] ?? null, $options['key_file'] ?? null];
        $client = $standIn ?? new LockClient(
            $parts['hosts'] === '' ? null : array_map(self::withPort(...), explode(',', $parts['hosts'])),
            ($parts['token'] ?? '') === '' ? null : rawurldecode($parts['token']),
            self::flag($options, 'tls') || $files !== [null, null, null] ? new Tls(...$files) : null,
            self::flag($options, 'allow_insecure_token'),
            filter_var($options['retry_ms'] ?? LockClient::RETRY_MS, FILTER_VALIDATE_INT, FILTER_NULL_ON_FAILURE)
                ?? throw LockException::invalid("the DSN's retry_ms must be a whole number"),
        );
        $client = $client->without(...Safeguard::listed($options['without'] ?? ''));
        return ['client' => $client, 'prefix' => $options['prefix'] ?? '', 'longLived' => $options['long_lived'] ?? ''];
    }

    private static function withPort(string $host): string
    {
        return preg_match('/:\d+$/', $host = trim($host)) === 1 ? $host : "$host:50051";
    }

    /** @param array<string, string> $options An option with no value is on. */
    private static function flag(#[\SensitiveParameter] array $options, string $name): bool
    {
        $value = $options[$name] ?? 'false';
        return filter_var($value === '' ? 'true' : $value, FILTER_VALIDATE_BOOL, FILTER_NULL_ON_FAILURE)
            ?? throw LockException::invalid("the DSN's $name must be true or false");
    }
}

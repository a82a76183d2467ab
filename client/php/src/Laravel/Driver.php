<?php

declare(strict_types=1);

namespace Fenceline\Laravel;

use Fenceline\Exception\LockException;
use Fenceline\Internal\FrameworkInput;
use Fenceline\Internal\Limits;
use Fenceline\Internal\Prefixes;
use Fenceline\Internal\StoreSettings;
use Fenceline\LockClient;
use Illuminate\Cache;
use Illuminate\Contracts\Cache\LockProvider;
use Illuminate\Contracts\Cache\Store;
use Illuminate\Contracts\Config\Repository as Settings;

/** @internal Builds a `fenceline` cache store from its entry in config/cache.php. */
final class Driver
{
    /**
     * @param array<string, mixed> $config
     * @param ?LockClient $standIn A test's, in place of the one that the settings describe.
     */
    public static function repository(
        #[\SensitiveParameter] Settings $settings,
        Cache\CacheManager $cache,
        #[\SensitiveParameter] array $config,
        ?LockClient $standIn = null,
    ): Cache\Repository {
        $values = $config['values'] ?? '';
        $ofValues = $settings->get("cache.stores.$values");
        if (($ofValues['driver'] ?? 'fenceline') === 'fenceline') {
            throw LockException::invalid("the fenceline cache store needs 'values': the name of another store");
        }
        $store = self::subclass($cache->store($values)->getStore(), self::locks($settings, $config, $standIn));
        return $cache->repository($store, $config + $ofValues);
    }

    /** The client of the application's store, with its `lock_prefix`. */
    public static function applicationClient(
        #[\SensitiveParameter] Settings $settings,
        ?LockClient $standIn = null,
    ): LockClient {
        $config = self::applicationStore($settings);
        return self::client($settings, $config, $standIn)->withPrefix(self::prefix($config, 'lock_prefix') ?? '');
    }

    /** @return array<string, mixed> The default store's entry, or else that of the first `fenceline` store. */
    public static function applicationStore(#[\SensitiveParameter] Settings $settings): array
    {
        $stores = self::stores($settings);
        return $stores[$settings->get('cache.default') ?? ''] ?? array_values($stores)[0] ?? [];
    }

    /** @return array<string, array<string, mixed>> The entries of the `fenceline` stores. */
    public static function stores(#[\SensitiveParameter] Settings $settings): array
    {
        $isOurs = static fn (mixed $store) => ($store['driver'] ?? null) === 'fenceline';
        return array_filter($settings->get('cache.stores', []), $isOurs);
    }

    private static function subclass(Store $store, Locks $locks): Store
    {
        return match ($store::class) {
            Cache\RedisStore::class => new class ($store, $locks) extends Cache\RedisStore {
                use LocksThroughFenceline;
            },
            Cache\DatabaseStore::class => new class ($store, $locks) extends Cache\DatabaseStore {
                use LocksThroughFenceline;
            },
            Cache\FileStore::class => new class ($store, $locks) extends Cache\FileStore {
                use LocksThroughFenceline;
            },
            Cache\MemcachedStore::class => new class ($store, $locks) extends Cache\MemcachedStore {
                use LocksThroughFenceline;
            },
            Cache\DynamoDbStore::class => new class ($store, $locks) extends Cache\DynamoDbStore {
                use LocksThroughFenceline;
            },
            Cache\FailoverStore::class => new class ($store, $locks) extends Cache\FailoverStore {
                use LocksThroughFenceline;
            },
            Cache\ArrayStore::class => new class ($store, $locks) extends Cache\ArrayStore {
                use LocksThroughFenceline;
            },
            Cache\NullStore::class => new class ($store, $locks) extends Cache\NullStore {
                use LocksThroughFenceline;
            },
            Cache\ApcStore::class => new class ($store, $locks) extends Cache\ApcStore implements LockProvider {
                use LocksThroughFenceline;
            },
            default => throw LockException::invalid(
                "'values' must name a redis, database, file, memcached, dynamodb, failover, array, null or apc store,"
                . ' not a ' . $store::class,
            ),
        };
    }

    /** @param array<string, mixed> $config */
    private static function client(
        #[\SensitiveParameter] Settings $settings,
        #[\SensitiveParameter] array $config,
        ?LockClient $standIn,
    ): LockClient {
        return Environment::during($settings, static fn () => StoreSettings::client($config, $standIn));
    }

    /** @param array<string, mixed> $config */
    private static function locks(
        #[\SensitiveParameter] Settings $settings,
        #[\SensitiveParameter] array $config,
        ?LockClient $standIn,
    ): Locks {
        // Some applications leave the cache's prefix empty, and are told apart by that of their Redis keys.
        $application = (string) ($settings->get('cache.prefix') ?: $settings->get('database.redis.options.prefix'));
        $secrets = array_filter([$settings->get('app.key'), ...(array) $settings->get('app.previous_keys')])
            ?: array_filter([($config['token'] ?? '') ?: $settings->get(Environment::KEY . '.FENCELINE_TOKEN')]);
        $frameworkPrefix = self::prefix($config, 'framework_prefix');
        return new Locks(
            self::client($settings, $config, $standIn),
            new OwnerCipher(array_values($secrets), $application),
            self::prefix($config, 'lock_prefix') ?? '',
            static fn (string $storePrefix): string => $frameworkPrefix ?? ($storePrefix ?: $application),
            new Prefixes($config['long_lived'] ?? []),
            self::maxWaiters($config['max_waiters'] ?? null),
            self::isShared($settings, $config['values']),
        );
    }

    /** @param array<string, mixed> $config */
    private static function prefix(#[\SensitiveParameter] array $config, string $key): ?string
    {
        $prefix = isset($config[$key]) ? trim((string) $config[$key]) : null;
        return FrameworkInput::hasEnvFileSlip($prefix ?? '')
            ? throw LockException::invalid("'$key' has quotes, a comment or an unexpanded variable in it")
            : $prefix;
    }

    private static function maxWaiters(mixed $setting): int
    {
        $range = ['min_range' => 0, 'max_range' => Limits::MAX_UINT32];
        return filter_var($setting ?: 0, FILTER_VALIDATE_INT, ['options' => $range, 'flags' => FILTER_NULL_ON_FAILURE])
            ?? throw LockException::invalid("'max_waiters' must be a whole number, or 0 for no limit");
    }

    /** Whether every host sees the same values in this store. */
    private static function isShared(#[\SensitiveParameter] Settings $settings, string $name): bool
    {
        $store = $settings->get("cache.stores.$name");
        $database = $store['lock_connection'] ?? $store['connection'] ?? $settings->get('database.default');
        return match ($store['driver'] ?? null) {
            'redis', 'memcached', 'dynamodb' => true,
            'database' => $settings->get("database.connections.$database.driver") !== 'sqlite',
            'failover' => self::isShared($settings, $store['stores'][0]),
            default => false,
        };
    }
}

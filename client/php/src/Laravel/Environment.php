<?php

declare(strict_types=1);

namespace Fenceline\Laravel;

use Illuminate\Contracts\Config\Repository as Settings;

/** @internal Keeps the client's variables in the configuration, since Laravel ignores .env after config:cache. */
final class Environment
{
    public const KEY = 'fenceline.environment';
    private const VARIABLES = [
        'FENCELINE_ADDRESS', 'FENCELINE_TOKEN', 'FENCELINE_TOKEN_FILE', 'FENCELINE_ALLOW_INSECURE_TOKEN',
        'FENCELINE_TLS', 'FENCELINE_CA', 'FENCELINE_CERT', 'FENCELINE_KEY',
    ];

    /** A variable that is set now replaces the cached one. */
    public static function remember(#[\SensitiveParameter] Settings $settings): void
    {
        foreach (self::VARIABLES as $name) {
            $value = $_ENV[$name] ?? $_SERVER[$name] ?? getenv($name);
            if ($value !== false) {
                $settings->set(self::KEY . ".$name", $value);
            }
        }
    }

    /**
     * Sets them only while $build runs. If they stayed, the next config:cache would prefer them to a changed .env.
     *
     * @template T
     * @param \Closure(): T $build
     * @return T
     */
    public static function during(
        #[\SensitiveParameter] Settings $settings,
        #[\SensitiveParameter] \Closure $build,
    ): mixed {
        [$before, $_ENV] = [$_ENV, $settings->get(self::KEY, []) + $_ENV];
        try {
            return $build();
        } finally {
            $_ENV = $before;
        }
    }
}

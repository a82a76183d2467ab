<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/**
 * @internal Runs a closure when the request ends, however it ends. A fatal error skips destructors, and a shutdown
 * function that exits skips those after it. But PHP always closes streams, newest first, so this is a stream.
 */
final class RequestEnd
{
    private const SCHEME = 'fenceline-request-end';

    private static bool $isRegistered = false;
    /** @var array<int, resource> */
    private static array $streams = [];

    /** @var ?resource PHP sets it. */
    public $context;
    private ?\Closure $then = null;
    private int $pid;

    /** It doesn't run in a forked child. */
    public static function then(\Closure $then): self
    {
        self::$isRegistered = self::$isRegistered || stream_wrapper_register(self::SCHEME, self::class);
        $stream = fopen(self::SCHEME . '://', 'r');
        $end = stream_get_meta_data($stream)['wrapper_data'];
        [$end->then, $end->pid] = [$then, getmypid()];
        self::$streams[spl_object_id($end)] = $stream;
        return $end;
    }

    public function cancel(): void
    {
        $this->then = null;
        unset(self::$streams[spl_object_id($this)]);
    }

    // phpcs:disable PSR1.Methods.CamelCapsMethodName -- PHP gives these their names.
    public function stream_open(): bool
    {
        return true;
    }

    public function stream_eof(): bool
    {
        return true;
    }

    public function stream_close(): void
    {
        if ($this->then !== null && $this->pid === getmypid()) {
            ($this->then)();
        }
    }
}

<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/** @internal A persistent stream to a gateway, taken for one call. It outlives the request. */
final class Socket
{
    // Only a stream's chunk size survives the request, so it holds the stream's state. A stream that is found
    // IN_CALL was left by a request that died, and may hold its reply. IDLE has the stamp of the TLS files added.
    private const NEW = 8_192;
    private const IN_CALL = 8_199;
    private const IDLE = 8_200;
    /** Calls at the same time, as from coroutines, have a stream each. This many stay open. */
    private const MAX_KEPT = 32;

    /** @var array<string, true> The ids of the streams that calls of this request are using. */
    private static array $taken = [];
    /** @var array<string, resource> By id, those that this request has used. They need no look-up of their name. */
    private static array $idle = [];

    /** @var resource */
    private $stream;
    private readonly string $id;
    private readonly bool $isKept;
    private readonly int $idleState;
    private ?RequestEnd $requestEnd = null;
    /** Whether it has carried a call before. */
    public readonly bool $isReused;

    /**
     * @param bool $endsWithRequest Cancels the call if it is still running then.
     * @param bool $isUrgent A lease depends on the call.
     */
    public function __construct(Endpoint $endpoint, int $timeoutMs, bool $endsWithRequest, bool $isUrgent)
    {
        // A forked child must not use its parent's streams. Swoole's streams work only inside a coroutine, and PHP's
        // own would block every coroutine.
        $inCoroutine = OwnLeases::swooleId() > 0;
        $group = "tcp://$endpoint->address/fenceline-" . getmypid() . "-$inCoroutine-$endpoint->tlsId-";
        $slot = 0;
        while (isset(self::$taken[$group . $slot])) {
            $slot++;
        }
        $this->id = $group . $slot;
        $this->isKept = $slot < self::MAX_KEPT;
        self::$taken[$this->id] = true;
        $this->idleState = self::IDLE + ($endpoint->tls === null ? 0 : $endpoint->tlsStamp());
        try {
            $this->open($endpoint, $timeoutMs, $isUrgent);
            $this->requestEnd = $endsWithRequest ? RequestEnd::then($this->close(...)) : null;
        } catch (\Throwable $failure) {
            $this->finish(reusable: false);
            throw $failure;
        }
    }

    public function write(#[\SensitiveParameter] string $bytes): bool
    {
        return @fwrite($this->stream, $bytes) === strlen($bytes);
    }

    /** Returns the next bytes, an empty string if none came in time, or null if the connection is closed. */
    public function read(int $timeoutMs): ?string
    {
        if ($timeoutMs === 0) { // With TLS, a time-out of zero never ends.
            stream_set_blocking($this->stream, false);
            $bytes = (string) @fread($this->stream, self::IN_CALL);
            stream_set_blocking($this->stream, true);
            return $bytes !== '' || !stream_get_meta_data($this->stream)['eof'] ? $bytes : null;
        }
        stream_set_timeout($this->stream, 0, $timeoutMs * 1000);
        $bytes = (string) @fread($this->stream, self::IN_CALL);
        return $bytes !== '' || stream_get_meta_data($this->stream)['timed_out'] ? $bytes : null;
    }

    public function finish(bool $reusable): void
    {
        $this->requestEnd?->cancel();
        if ($reusable && $this->isKept) {
            stream_set_chunk_size(self::$idle[$this->id] = $this->stream, $this->idleState);
        } else {
            $this->close();
        }
        unset(self::$taken[$this->id]);
    }

    /** Cancels the stream's call, even if a child process has a copy of the socket. */
    private function close(): void
    {
        if (is_resource($this->stream)) {
            @stream_socket_shutdown($this->stream, STREAM_SHUT_RDWR);
            @fclose($this->stream);
        }
    }

    private function open(Endpoint $endpoint, int $timeoutMs, bool $isUrgent): void
    {
        $this->stream = self::$idle[$this->id] ?? null;
        unset(self::$idle[$this->id]);
        if (!is_resource($this->stream) || feof($this->stream)) {
            // Under php-fpm, an earlier request may have left a stream, which only the name leads to.
            $isUrgent = $isUrgent && ($this->stream !== null || PHP_SAPI === 'cli');
            $this->close();
            $this->stream = Dialer::connect($endpoint, $this->id, $timeoutMs, $isUrgent);
        }
        $state = stream_set_chunk_size($this->stream, self::IN_CALL);
        if ($state !== $this->idleState && $state !== self::NEW) {
            $this->close();
            $this->open($endpoint, $timeoutMs, $isUrgent);
            return;
        }
        $this->isReused = $state !== self::NEW;
        if (!$this->isReused) {
            $endpoint->isSilent = true;
            $endpoint->tls === null || $this->startTls($endpoint);
        }
    }

    private function startTls(Endpoint $endpoint): void
    {
        $files = new TlsFiles($endpoint->tls);
        $options = [
            'peer_name' => trim($endpoint->host, '[]'),
            'alpn_protocols' => 'http/1.1',
            'cafile' => $files->caFile,
            // A private CA replaces the system's roots, also those that php.ini names.
            'capath' => $files->caFile,
            'local_cert' => $files->certFile,
            'local_pk' => $files->keyFile,
        ];
        foreach (array_filter($options) as $option => $value) {
            stream_context_set_option($this->stream, 'ssl', $option, $value);
        }
        // PHP gives the reason for a failure only as a warning.
        $reason = '';
        set_error_handler(static function (int $level, string $warning) use (&$reason): bool {
            $reason .= ' ' . preg_replace(['/^\w+\(\): /', '/\s+/'], ['', ' '], $warning);
            return true;
        }, E_WARNING);
        try {
            $versions = STREAM_CRYPTO_METHOD_TLSv1_2_CLIENT | STREAM_CRYPTO_METHOD_TLSv1_3_CLIENT;
            $isSecure = stream_socket_enable_crypto($this->stream, true, $versions) === true;
        } finally {
            restore_error_handler();
        }
        if (!$isSecure) {
            $lasting = preg_match('/certificate|cafile|local cert|private key|verify locations/i', $reason) === 1;
            throw new ConnectionFailure("the TLS handshake failed:$reason", lasting: $lasting);
        }
    }
}

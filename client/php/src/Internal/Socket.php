<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/** @internal A persistent stream to a gateway, taken for one call. It outlives the request. */
final class Socket
{
    // Only a stream's chunk size survives the request, so it holds the stream's state. A stream that is found IN_CALL
    // was left by a request that died, and may hold its reply. The last two have the TLS files' stamp added.
    private const NEW = 8_192;
    private const IN_CALL = 8_199;
    private const IDLE = 8_200;
    private const ENDING = 8_200 + (1 << 29);
    /** Calls at the same time, as from coroutines, have a stream each. This many stay open. */
    private const MAX_KEPT = 32;
    /** Each takes two of a proxy's connections. */
    private const MAX_ENDING = 4;

    /** @var array<string, true> The ids of the streams that calls of this request are using. */
    private static array $taken = [];
    /** @var array<string, resource> By id, those that this request has used. They need no look-up of their name. */
    private static array $kept = [];

    /** @var resource */
    private $stream;
    private string $id;
    private int $slot = 0;
    private readonly int $stamp;
    private ?RequestEnd $requestEnd = null;
    /** Whether it has carried a call before. */
    public readonly bool $isReused;

    /**
     * @param bool $endsWithRequest Cancels the call if it is still running then.
     * @param bool $isUrgent A lease depends on the call.
     */
    public function __construct(
        private readonly Endpoint $endpoint,
        int $timeoutMs,
        bool $endsWithRequest,
        bool $isUrgent,
    ) {
        // A forked child must not use its parent's streams. Swoole's streams work only inside a coroutine, and PHP's
        // own would block every coroutine.
        $inCoroutine = OwnLeases::swooleId() > 0;
        $group = "tcp://$endpoint->address/fenceline-" . \getmypid() . "-$inCoroutine-$endpoint->tlsId-";
        $this->stamp = $endpoint->tls === null ? 0 : $endpoint->tlsStamp();
        try {
            while (isset(self::$taken[$this->id = $group . $this->slot]) || !$this->take($timeoutMs, $isUrgent)) {
                $this->slot++;
            }
            $this->requestEnd = $endsWithRequest ? RequestEnd::then($this->close(...)) : null;
        } catch (\Throwable $failure) {
            $this->finish(reusable: false);
            throw $failure;
        }
    }

    /**
     * @param bool $isPersistent PHP then returns its stream with this URL, unless the gateway has closed that.
     * @return resource
     */
    public static function connect(string $url, int $timeoutMs, bool $isPersistent)
    {
        $flags = \STREAM_CLIENT_CONNECT | ($isPersistent ? \STREAM_CLIENT_PERSISTENT : 0);
        $context = stream_context_create(['socket' => ['tcp_nodelay' => true]]);
        return @stream_socket_client($url, $errno, $error, $timeoutMs / 1000, $flags, $context)
            ?: throw new ConnectionFailure(
                $error ?: "cannot connect (error $errno)",
                unresolved: preg_match('/getaddrinfo|DNS/', $error) === 1,
            );
    }

    public function write(#[\SensitiveParameter] string $bytes): bool
    {
        return @fwrite($this->stream, $bytes) === strlen($bytes);
    }

    /** Returns the next bytes, an empty string if none came in time, or null if the connection is closed. */
    public function read(int $timeoutMs): ?string
    {
        // With TLS or Swoole's hooks, a time-out of zero never ends. Otherwise it saves four system calls.
        $unblocks = $timeoutMs === 0 && ($this->endpoint->tls !== null || OwnLeases::swooleId() > 0);
        $unblocks ? stream_set_blocking($this->stream, false) : stream_set_timeout($this->stream, 0, $timeoutMs * 1000);
        $bytes = (string) @fread($this->stream, self::IN_CALL);
        $unblocks && stream_set_blocking($this->stream, true);
        if ($bytes !== '') {
            return $bytes;
        }
        $state = stream_get_meta_data($this->stream);
        return ($timeoutMs === 0 ? !$state['eof'] : $state['timed_out']) ? '' : null;
    }

    public function finish(bool $reusable): void
    {
        $this->requestEnd?->cancel();
        $this->putBack($reusable && $this->slot < self::MAX_KEPT ? self::IDLE : null);
    }

    /**
     * For a chunked response that is about to end, and of which nothing more is wanted. If a proxy has sent a release
     * to another gateway than its Hold, that takes half a second. Other streams serve until then.
     */
    public function finishAtLastChunk(): void
    {
        $state = $this->skipResponse();
        $this->requestEnd?->cancel();
        $this->putBack($this->slot < ($state === self::ENDING ? self::MAX_ENDING : self::MAX_KEPT) ? $state : null);
    }

    /** Returns the stream's state after that, or null if it is of no use. */
    private function skipResponse(): ?int
    {
        $bytes = $this->read(0);
        return $bytes === '' ? self::ENDING : (str_ends_with($bytes ?? '', "\r\n0\r\n\r\n") ? self::IDLE : null);
    }

    /** @param ?int $state Null closes it. */
    private function putBack(?int $state): void
    {
        if ($state === null) {
            $this->close();
        } else {
            stream_set_chunk_size(self::$kept[$this->id] = $this->stream, $state + $this->stamp);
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

    /** Returns false if this id's stream is still ENDING. */
    private function take(int $timeoutMs, bool $isUrgent): bool
    {
        self::$taken[$this->id] = true;
        $this->stream = self::$kept[$this->id] ?? null;
        unset(self::$kept[$this->id]);
        if (!\is_resource($this->stream) || feof($this->stream)) {
            // Under php-fpm, an earlier request may have left a stream, which only the name leads to.
            $isUrgent = $isUrgent && ($this->stream !== null || \PHP_SAPI === 'cli');
            $this->stream === null || $this->close();
            $this->stream = $this->endpoint->hasName
                ? Names::connect($this->endpoint, $this->id, $timeoutMs, $isUrgent)
                : self::connect($this->id, $timeoutMs, isPersistent: true);
        }
        $state = stream_set_chunk_size($this->stream, self::IN_CALL);
        if ($state === self::NEW) {
            [$this->isReused, $this->endpoint->isSilent] = [false, true];
            $this->endpoint->tls === null || $this->startTls($this->endpoint);
            return true;
        } elseif ($state === self::IDLE + $this->stamp) {
            return $this->isReused = true;
        }
        $state = $state === self::ENDING + $this->stamp ? $this->skipResponse() : null;
        $this->putBack($state);
        return $state !== self::ENDING && $this->take($timeoutMs, $isUrgent);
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

<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;
use Fenceline\Status;

/** @internal One attempt at one gateway: a call as JSON over HTTP/1.1. */
class Connection extends Attempt
{
    protected const ENDS_WITH_REQUEST = false;
    private const MAX_HEAD_BYTES = 16_384;

    protected readonly Socket $socket;
    private readonly string $id;
    private readonly ?\SensitiveParameterValue $token;
    private readonly bool $wasWritten;
    /** What has come and isn't yet part of the head or the body. */
    private string $unparsed = '';
    /** In lower case. */
    private ?string $head = null;
    protected string $body = '';

    /**
     * Connects, and sends the request.
     *
     * @param array<string, mixed> $request
     * @param ?int $firstHeartbeatMs Null: no heartbeats.
     */
    public function __construct(
        Endpoint $endpoint,
        string $method,
        #[\SensitiveParameter] array $request,
        int $timeoutMs,
        int $connectMs,
        ?int $firstHeartbeatMs,
    ) {
        parent::__construct($endpoint);
        $body = json_encode($request, JSON_UNESCAPED_UNICODE) ?: throw LockException::invalid('text must be UTF-8');
        $this->id = (string) hrtime(true); // A stream belongs to one process, whose clock never repeats.
        $this->token = $endpoint->tokenFile?->current() ?? $endpoint->token;
        $message = "POST /fenceline.v1.LockService/$method HTTP/1.1\r\nHost: $endpoint->address\r\n"
            . ($this->token === null ? '' : "Authorization: Bearer {$this->token->getValue()}\r\n")
            . ($firstHeartbeatMs === null ? '' : "Fenceline-Heartbeat-Ms: $firstHeartbeatMs\r\n")
            . "Fenceline-Request-Id: $this->id\r\n" . $this->content($body, $timeoutMs);
        $isUrgent = $method === 'Renew' || $method === 'Release' || isset($request['fencingToken']);
        $this->socket = new Socket($endpoint, $connectMs, static::ENDS_WITH_REQUEST, $isUrgent);
        $this->sentAtMs = Clock::nowMs();
        $this->wasWritten = $this->socket->write($message);
    }

    public function read(int $timeoutMs): ?array
    {
        $this->heardGateway = false;
        try {
            $message = $this->nextMessage($timeoutMs);
            $message === null || $this->endpoint->tokenFile?->noteAccepted($this->token);
            return $message;
        } catch (LockException $failure) {
            $failure->status === Status::Unauthenticated && $this->endpoint->tokenFile?->noteRefused($this->token);
            $this->close();
            throw $failure;
        }
    }

    public function close(bool $isWhole = false): void
    {
        if (!$this->hasEnded) { // Another call may have the stream by now.
            $this->hasEnded = true;
            $this->socket->finish(reusable: $isWhole && $this->mayBeReused());
        }
    }

    public function letEnd(): void
    {
        if (!$this->hasEnded && $this->mayBeReused()) {
            $this->hasEnded = true;
            $this->socket->finishAtLastChunk();
        }
        $this->close();
    }

    /** The request's last headers, and its body. */
    protected function content(#[\SensitiveParameter] string $json, int $timeoutMs): string
    {
        return "Connect-Timeout-Ms: $timeoutMs\r\nContent-Type: application/json\r\n"
            . 'Content-Length: ' . strlen($json) . "\r\n\r\n$json";
    }

    /** @return ?array<string, mixed> */
    protected function nextMessage(int $timeoutMs): ?array
    {
        if ($this->receive($timeoutMs)) {
            return $this->answer();
        } elseif ($this->heardGateway && trim($this->body) === '') {
            $this->answerHeartbeat();
        }
        return null;
    }

    /** @return array<string, mixed> The body, once it is whole. */
    protected function answer(): array
    {
        $this->close(isWhole: true);
        $answer = self::decode($this->body);
        // After a heartbeat, a failure has the HTTP status 200 too.
        return isset($answer['code']) || $this->isRefused() ? throw self::failure($answer) : $answer;
    }

    protected function isRefused(): bool
    {
        return $this->head !== null && self::httpStatus($this->head) !== 200;
    }

    /** Shows that this process is alive. If it dies, a child process may keep the socket open. */
    protected function answerHeartbeat(): void
    {
        if (str_contains($this->head, "\r\nconnection: answer-heartbeats") && trim($this->unparsed) === '') {
            $this->socket->write("\r\n");
        }
    }

    /** @return array<string, mixed> */
    protected static function decode(#[\SensitiveParameter] string $json): array
    {
        return is_array($decoded = json_decode($json, true))
            ? $decoded
            : throw new LockException("the gateway's answer cannot be decoded", Status::Internal);
    }

    /** @param array<string, mixed> $error */
    protected static function failure(array $error): LockException
    {
        return LockException::of(Status::ofCode($error['code'] ?? ''), $error['message'] ?? 'no reason given');
    }

    /** Returns whether the response is whole. */
    protected function receive(int $timeoutMs): bool
    {
        $bytes = ($this->wasWritten ? $this->socket->read($timeoutMs) : null) ?? throw $this->closed();
        $this->unparsed .= $bytes;
        if ($bytes === '' || ($this->head ??= $this->takeHead()) === null) {
            return false;
        }
        $this->heardGateway = true;
        if (preg_match('/\r\ncontent-length: *(\d+)/', $this->head, $length) === 1) {
            return $this->takeBody((int) $length[1]);
        }
        return str_contains($this->head, "\r\ntransfer-encoding: chunked")
            ? $this->takeChunks()
            : throw new ConnectionFailure('the answer has no Content-Length, and is not chunked');
    }

    /** Returns the head once it is whole, if this is the gateway's response to this very request. */
    private function takeHead(): ?string
    {
        $end = strpos($this->unparsed, "\r\n\r\n");
        if (!str_starts_with('HTTP/1.', substr($this->unparsed, 0, 7))) {
            throw $this->socket->isReused
                ? new ConnectionFailure('the answer belongs to another request', stale: true)
                : new ConnectionFailure('the answer is not HTTP/1.1');
        } elseif ($end === false) {
            return strlen($this->unparsed) > self::MAX_HEAD_BYTES
                ? throw new ConnectionFailure("the answer's head is too long")
                : null;
        }
        $head = strtolower(substr($this->unparsed, 0, $end + 2));
        $this->unparsed = substr($this->unparsed, $end + 4);
        if (str_contains($head, "\r\nfenceline-request-id: $this->id\r\n")) {
            $this->endpoint->isSilent = false;
            return $head;
        } elseif (str_contains($head, "\r\nfenceline-request-id:")) {
            throw new ConnectionFailure('the answer belongs to another request', stale: $this->socket->isReused);
        }
        // It comes from a proxy, or a proxy has dropped the header.
        $http = self::httpStatus($head);
        throw LockException::of(
            Status::ofProxy($http),
            "a proxy or another server answered HTTP $http, with no Fenceline-Request-Id",
        );
    }

    private function takeBody(int $length): bool
    {
        if (strlen($this->unparsed) < $length) {
            return false;
        }
        [$this->body, $this->unparsed] = [substr($this->unparsed, 0, $length), substr($this->unparsed, $length)];
        return true;
    }

    private function takeChunks(): bool
    {
        while (preg_match('/^([\da-f]{1,8})[^\r]*\r\n/i', $this->unparsed, $line) === 1) {
            [$start, $size] = [strlen($line[0]), (int) hexdec($line[1])];
            if (strlen($this->unparsed) < $start + $size + 2) {
                break;
            }
            $this->body .= substr($this->unparsed, $start, $size);
            $this->unparsed = substr($this->unparsed, $start + $size + 2);
            if ($size === 0) {
                return true;
            }
        }
        return false;
    }

    private function mayBeReused(): bool
    {
        return $this->unparsed === '' && !str_contains($this->head, "\r\nconnection: close");
    }

    private function closed(): ConnectionFailure
    {
        $isSilent = $this->head === null && $this->unparsed === '';
        return new ConnectionFailure(
            $isSilent && !$this->socket->isReused
                ? 'the connection was closed at once: do the TLS settings match?'
                : 'the connection was closed',
            stale: $isSilent && $this->socket->isReused,
        );
    }

    private static function httpStatus(string $head): int
    {
        return (int) substr($head, strlen('HTTP/1.1 '), 3);
    }
}

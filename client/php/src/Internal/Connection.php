<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;
use Fenceline\Status;

/** @internal One attempt at one gateway: a call as JSON over HTTP/1.1. */
final class Connection extends Attempt
{
    private const MAX_HEAD_BYTES = 16_384;

    private readonly Socket $socket;
    private readonly string $id;
    private readonly bool $wasWritten;
    /** What has come and isn't yet part of the head or the body. */
    private string $unparsed = '';
    /** In lower case. */
    private ?string $head = null;
    private string $body = '';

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
        $token = $endpoint->token?->getValue();
        $message = "POST /fenceline.v1.LockService/$method HTTP/1.1\r\nHost: $endpoint->address\r\n"
            . ($token === null ? '' : "Authorization: Bearer $token\r\n")
            . ($firstHeartbeatMs === null ? '' : "Fenceline-Heartbeat-Ms: $firstHeartbeatMs\r\n")
            . "Connect-Timeout-Ms: $timeoutMs\r\nFenceline-Request-Id: $this->id\r\n"
            . "Content-Type: application/json\r\nContent-Length: " . strlen($body) . "\r\n\r\n$body";
        $this->socket = new Socket($endpoint, $connectMs);
        $this->sentAtMs = Clock::nowMs();
        $this->wasWritten = $this->socket->write($message);
    }

    public function read(int $timeoutMs): ?array
    {
        $this->heardGateway = false;
        try {
            if (!$this->receive($timeoutMs)) {
                return null;
            }
        } catch (LockException $failure) {
            $this->close();
            throw $failure;
        }
        $this->close(reusable: $this->unparsed === '' && !str_contains($this->head, "\r\nconnection: close"));
        $answer = json_decode($this->body, true);
        if (!is_array($answer)) {
            throw new LockException("the gateway's answer cannot be decoded", Status::Internal);
        }
        // After a heartbeat, a failure has the HTTP status 200 too.
        if (isset($answer['code']) || self::httpStatus($this->head) !== 200) {
            throw LockException::of(Status::ofCode($answer['code'] ?? ''), $answer['message'] ?? 'no reason given');
        }
        return $answer;
    }

    public function close(bool $reusable = false): void
    {
        $this->hasEnded = true;
        $this->socket->finish($reusable);
    }

    /** Returns whether the response is whole. */
    private function receive(int $timeoutMs): bool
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
                : new ConnectionFailure('the answer is not HTTP/1.1: a gateway of version 0.1.0 needs an upgrade');
        } elseif ($end === false) {
            return strlen($this->unparsed) > self::MAX_HEAD_BYTES
                ? throw new ConnectionFailure("the answer's head is too long")
                : null;
        }
        $head = strtolower(substr($this->unparsed, 0, $end + 2));
        $this->unparsed = substr($this->unparsed, $end + 4);
        if (str_contains($head, "\r\nfenceline-request-id: $this->id\r\n")) {
            return $head;
        } elseif (str_contains($head, "\r\nfenceline-request-id:")) {
            throw new ConnectionFailure('the answer belongs to another request', stale: $this->socket->isReused);
        }
        // It comes from a proxy, or a proxy has dropped the header.
        $http = self::httpStatus($head);
        throw LockException::of(Status::ofProxy($http), "the answer, HTTP $http, has no Fenceline-Request-Id");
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
        // Shows that this process is alive. If it dies, a child process may keep the socket open.
        $isInvited = str_contains($this->head, "\r\nconnection: answer-heartbeats");
        if ($isInvited && trim($this->body . $this->unparsed) === '') {
            $this->socket->write("\r\n");
        }
        return false;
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

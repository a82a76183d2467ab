<?php

declare(strict_types=1);

namespace Fenceline\Internal;

use Fenceline\Exception\LockException;
use Fenceline\Status;

/** @internal One attempt at one gateway: a call as JSON over HTTP/1.1. */
final class Connection
{
    /** A gateway holds calls back for about two seconds after Redis loses data. */
    public const CALL_MS = 5_000;

    private const CONNECT_MS = 3_000;
    /** A live gateway sends a heartbeat each second. */
    private const SILENCE_MS = 3_000;
    /** PHP runs no signal handler during a read, so each is short. */
    private const READ_MS = 250;
    /** Lets the gateway's own answer to a deadline arrive, since it names the cause. */
    private const ANSWER_MS = 250;
    private const MAX_HEAD_BYTES = 16_384;

    /** When the request was sent, at the earliest. */
    public float $sentAtMs = 0;

    private Socket $socket;
    private float $giveUpAtMs;
    private bool $hasHeard = false;

    public function __construct(public readonly Endpoint $endpoint)
    {
    }

    /**
     * @param array<string, mixed> $request
     * @return array<string, mixed>
     */
    public function call(string $method, #[\SensitiveParameter] array $request, int $timeoutMs = self::CALL_MS): array
    {
        $body = json_encode($request, JSON_UNESCAPED_UNICODE) ?: throw LockException::invalid('text must be UTF-8');
        $id = (string) hrtime(true); // A stream belongs to one process, whose clock never repeats.
        $token = $this->endpoint->token?->getValue();
        $message = "POST /fenceline.v1.LockService/$method HTTP/1.1\r\nHost: {$this->endpoint->address}\r\n"
            . ($token === null ? '' : "Authorization: Bearer $token\r\n")
            . "Connect-Timeout-Ms: $timeoutMs\r\nFenceline-Request-Id: $id\r\nFenceline-Heartbeat: 1\r\n"
            . "Content-Type: application/json\r\nContent-Length: " . strlen($body) . "\r\n\r\n$body";

        $this->giveUpAtMs = Clock::nowMs() + $timeoutMs + self::ANSWER_MS;
        $this->socket = new Socket($this->endpoint, min($timeoutMs + self::ANSWER_MS, self::CONNECT_MS));
        $reusable = false;
        try {
            $this->sentAtMs = Clock::nowMs();
            $this->socket->write($message) || throw $this->closed();
            [$head, $body] = $this->readHead();
            $length = $this->ownLength($head, $id);
            while (strlen($body) < $length) {
                $body .= $this->read();
            }
            $reusable = strlen($body) === $length && !str_contains($head, "\r\nconnection: close");
        } finally {
            $this->socket->finish($reusable);
        }

        $answer = json_decode($body, true);
        if (!is_array($answer)) {
            throw new LockException("the answer to $method cannot be decoded", Status::Internal);
        }
        if (self::httpStatus($head) !== 200) {
            throw LockException::of(Status::ofCode($answer['code'] ?? ''), $answer['message'] ?? 'no reason given');
        }
        return $answer;
    }

    /** @return array{string, string} The final response's head, in lower case, and the start of its body. */
    private function readHead(): array
    {
        $bytes = $this->read();
        while (true) {
            $end = strpos($bytes, "\r\n\r\n");
            $isHttp = str_starts_with('HTTP/1.', substr($bytes, 0, 7));
            if (!$isHttp || ($end ?: strlen($bytes)) > self::MAX_HEAD_BYTES) {
                throw new ConnectionFailure('the answer is not HTTP/1.1: a gateway of version 0.1.0 needs an upgrade');
            } elseif ($end === false) {
                $bytes .= $this->read();
            } elseif (self::httpStatus($bytes) >= 200) {
                return [strtolower(substr($bytes, 0, $end + 2)), substr($bytes, $end + 4)];
            } else {
                // Shows that this process is alive. Its death is no hang-up if a child has the socket too.
                $bytes = substr($bytes, $end + 4);
                $bytes === '' && $this->socket->write("\r\n");
            }
        }
    }

    /** Returns the length of the body, if this is the gateway's response to this very request. */
    private function ownLength(string $head, string $id): int
    {
        if (str_contains($head, "\r\nfenceline-request-id: $id\r\n")) {
            return preg_match('/\r\ncontent-length: *(\d+)/', $head, $match) === 1
                ? (int) $match[1]
                : throw new ConnectionFailure('the answer has no Content-Length');
        }
        $http = self::httpStatus($head);
        if (str_contains($head, "\r\nfenceline-request-id:")) {
            throw new ConnectionFailure('the answer belongs to another request', stale: $this->socket->isReused);
        }
        // It comes from a proxy, or a proxy has dropped the header.
        throw LockException::of(Status::ofProxy($http), "the answer, HTTP $http, has no Fenceline-Request-Id");
    }

    /** Only reads that time out count as silence, so a pause of this process is not the gateway's fault. */
    private function read(): string
    {
        for ($silentMs = 0; $silentMs < self::SILENCE_MS; $silentMs += $readMs) {
            $readMs = max(1, min(self::READ_MS, Clock::msUntil($this->giveUpAtMs)));
            $bytes = $this->socket->read($readMs) ?? throw $this->closed();
            if ($bytes !== '') {
                $this->hasHeard = true;
                return $bytes;
            }
            if ($readMs === 1) {
                throw new ConnectionFailure('no answer came in time');
            }
        }
        throw new ConnectionFailure('the gateway stopped answering');
    }

    private function closed(): ConnectionFailure
    {
        $isNew = !$this->socket->isReused && !$this->hasHeard;
        return new ConnectionFailure(
            $isNew ? 'the connection was closed at once: do the TLS settings match?' : 'the connection was closed',
            stale: $this->socket->isReused && !$this->hasHeard,
        );
    }

    private static function httpStatus(#[\SensitiveParameter] string $response): int
    {
        return (int) substr($response, strlen('HTTP/1.1 '), 3);
    }
}

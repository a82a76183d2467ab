<?php

declare(strict_types=1);

namespace Fenceline\Internal;

/** @internal A Hold at one gateway, in Connect's streaming form. It stays open after its first message. */
final class HoldConnection extends Connection
{
    /** If the request dies, its lease must not be renewed for an hour. */
    protected const ENDS_WITH_REQUEST = true;
    private const ENVELOPE_BYTES = 5;
    private const END_FLAG = 2;

    /** Null once the first message has come. */
    private ?float $grantByMs;
    private bool $isWhole = false;

    protected function content(#[\SensitiveParameter] string $json, int $timeoutMs): string
    {
        $this->grantByMs = Clock::nowMs() + $timeoutMs; // A deadline at the gateway would end the renewals too.
        return "Content-Type: application/connect+json\r\nContent-Length: " . (self::ENVELOPE_BYTES + strlen($json))
            . "\r\n\r\n" . pack('xN', strlen($json)) . $json;
    }

    protected function nextMessage(int $timeoutMs): ?array
    {
        if (!$this->hasMessage() && !$this->isWhole) {
            $this->isWhole = $this->receive($timeoutMs);
        }
        if ($this->isRefused()) {
            return $this->isWhole ? $this->answer() : null;
        }
        while ($this->hasMessage()) {
            $message = $this->takeMessage();
            if ($this->hasEnded) {
                return null;
            } elseif ($message !== []) {
                [$this->grantByMs, $this->heardGateway] = [null, true];
                return $message;
            }
        }
        if ($this->isWhole) {
            throw new ConnectionFailure('the stream has no end message');
        } elseif ($this->grantByMs !== null && $this->heardGateway && $this->body === '') {
            Clock::nowMs() < $this->grantByMs
                ? $this->answerHeartbeat()
                : throw new ConnectionFailure('the gateway held the call back for too long');
        }
        return null;
    }

    private function hasMessage(): bool
    {
        $bytes = strlen($this->body) - self::ENVELOPE_BYTES;
        return $bytes >= 0 && $bytes >= unpack('N', $this->body, 1)[1];
    }

    /** @return array<string, mixed> Empty for a heartbeat. */
    private function takeMessage(): array
    {
        ['flags' => $flags, 'length' => $length] = unpack('Cflags/Nlength', $this->body);
        $message = self::decode(substr($this->body, self::ENVELOPE_BYTES, $length));
        $this->body = substr($this->body, self::ENVELOPE_BYTES + $length);
        if (($flags & self::END_FLAG) !== 0) {
            $this->close($this->isWhole);
        }
        return isset($message['error']) ? throw self::failure($message['error']) : $message;
    }
}

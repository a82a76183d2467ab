<?php

declare(strict_types=1);

namespace Conformance;

use Fenceline\Exception\ClientClosedException;
use Fenceline\Exception\LockException;
use Fenceline\Lease;
use Fenceline\LeaseGroup;
use Fenceline\LockClient;
use Fenceline\Mode;
use Fenceline\Status;
use Fenceline\Testing\FakeLockClient;
use Fenceline\Tls;
use Fenceline\V1;

/** The driver of the PHP client. It runs one request at a time. */
final class Driver
{
    /** @var array<int, LockClient> */
    private array $clients = [];
    /** @var array<string, FakeLockClient> */
    private array $fakes = [];
    /** @var array<int, Lease|LeaseGroup> */
    private array $holds = [];

    /** Runs requests until the input ends or a `finish` comes. Returns whether the work is to fail. */
    public function serve(): bool
    {
        while (($line = fgets(STDIN)) !== false) {
            $request = json_decode($line);
            try {
                self::report($request->id, 'result', $this->run($request));
            } catch (LockException | \DomainException $error) {
                self::report($request->id, 'error', self::failure($error));
            }
            if ($request->op === 'finish') {
                return $request->fail;
            }
        }
        return false;
    }

    private function run(object $request): mixed
    {
        $id = $request->id;
        $client = $this->clients[$request->client ?? 0] ?? null;
        $hold = $this->holds[$request->hold ?? 0] ?? null;
        $options = self::pick($request, 'ttlMs', 'waitMs', 'maxHolders', 'maxWaiters', 'owner')
            + (empty($request->shared) ? [] : ['mode' => Mode::Shared]);
        return match ($request->op) {
            'open' => $this->open($request),
            'close' => $client->close(),
            'acquire' => $this->keep($id, $client->acquire($request->name, ...$options)),
            'tryAcquire' => $this->keep($id, $client->tryAcquire($request->name, ...$options)),
            'acquireAll' => $this->keep($id, $client->acquireAll($request->names, ...$options)),
            'withLock' => $client->withLock($request->name, function (Lease $lease) use ($id): string {
                self::report($id, 'working', $this->keep($id, $lease));
                return $this->serve() ? throw new \DomainException('the work failed') : 'done';
            }, ...$options),
            'finish' => null,
            'renew' => $hold->renew(),
            'release' => $hold->release($request->cooldownMs ?? 0),
            'remaining' => $hold->remainingMs(),
            'inspect' => self::lock($client->inspect($request->name)),
            'list' => array_map(fn ($lock) => $lock->getName(), [...$client->list($request->prefix)]),
            'forceRelease' => $client->forceRelease($request->name, $request->fencingToken, $request->immediate),
        };
    }

    private function open(object $request): void
    {
        $files = self::pick($request, 'caFile', 'certFile', 'keyFile');
        $settings = self::pick($request, 'address', 'token', 'retryMs');
        $this->clients[$request->id] = isset($request->fakeGroup)
            ? $this->fakes[$request->fakeGroup] ??= new FakeLockClient()
            : new LockClient(...$settings, tls: $files ? new Tls(...$files) : null);
    }

    private static function lock(V1\LockInfo $lock): array
    {
        $holderOf = fn (V1\Holder $holder) => [
            'owner' => $holder->getOwner(),
            'fencingToken' => $holder->getFencingToken(),
            'mode' => V1\Mode::name($holder->getMode()),
            'heldMs' => $holder->getHeldMs(),
            'remainingMs' => $holder->getRemainingMs(),
            'ending' => $holder->getEnding(),
        ];
        return ['holders' => array_map($holderOf, $lock->getHolders()), 'waiters' => $lock->getWaiters()];
    }

    private function keep(int $id, Lease|LeaseGroup|null $hold): ?array
    {
        $this->holds[$id] = $hold;
        $grantOf = fn (Lease $lease) => ['name' => $lease->name(), 'fencingToken' => $lease->fencingToken()];
        return $hold instanceof LeaseGroup
            ? array_map(fn (Lease $lease) => $grantOf($hold->get($lease->name())), $hold->leases())
            : ($hold ? $grantOf($hold) : null);
    }

    private static function pick(object $request, string ...$keys): array
    {
        return array_intersect_key((array) $request, array_flip($keys));
    }

    private static function failure(\Throwable $error): array
    {
        $cause = $error->getPrevious() ? self::failure($error->getPrevious()) : null;
        return ['code' => self::code($error), 'message' => $error->getMessage(), 'cause' => $cause];
    }

    private static function code(\Throwable $error): string
    {
        return match (true) {
            !$error instanceof LockException => 'WORK_FAILED',
            $error instanceof ClientClosedException => 'CLOSED',
            $error->status === Status::Aborted => 'BUSY',
            $error->status === Status::NotFound => 'LOST',
            default => strtoupper(preg_replace('/\B[A-Z]/', '_$0', $error->status->name)),
        };
    }

    private static function report(int $id, string $kind, mixed $value): void
    {
        echo json_encode(['id' => $id, $kind => $value]) . "\n";
    }
}

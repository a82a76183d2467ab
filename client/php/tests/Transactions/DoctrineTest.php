<?php

declare(strict_types=1);

namespace Fenceline\Tests\Transactions;

use Fenceline\Doctrine\TransactionMiddleware;
use Fenceline\Exception\DeadlockException;
use Fenceline\Symfony\FencelineBundle;
use Fenceline\Symfony\JobBoundary;
use Psr\Log\LoggerInterface;
use Symfony\Component\DependencyInjection\ContainerBuilder;
use Symfony\Component\Lock\Exception\LockAcquiringException;

final class DoctrineTest extends TransactionCase
{
    public function testClosingTheConnectionFreesTheLock(): void
    {
        $this->db->begin();
        $this->locks->withLock($this->name, $this->db->order(...));
        $this->db->connection->close();
        $this->assertSame([], $this->holders());
    }

    public function testTheBundleOffersTheMiddlewareAndEndsAThrottleWithItsMessage(): void
    {
        $container = $this->container();
        $tagged = static fn (string $tag) => array_keys($container->findTaggedServiceIds($tag));
        $this->assertSame([TransactionMiddleware::class], $tagged('doctrine.middleware'));
        $this->assertSame([JobBoundary::class], $tagged('kernel.reset'));

        $this->locks->acquire($this->name, ttlMs: 300);
        $this->untilFree();
        $this->assertRollsBack(fn () => $this->db->transaction($this->db->order(...)));
        $container->get(JobBoundary::class)->reset();
        $this->db->transaction($this->db->order(...));
        $this->assertSame(1, $this->db->orders());
    }

    public function testACommitThatFailedAndFreedItsLocksCannotBeRepeated(): void
    {
        $sql = $this->db->connection->executeStatement(...);
        array_map($sql, Database::CHECKED_AT_COMMIT);
        $this->db->begin();
        $this->locks->withLock($this->name, fn () => [$this->db->order(), $sql('INSERT INTO lines VALUES (1, 7)')]);
        $this->thrown($this->db->commit(...), \Exception::class);
        $this->assertSame([], $this->holders());
        $sql('DELETE FROM lines');
        $this->thrown($this->db->commit(...), \Exception::class);
    }

    public function testOfTwoSymfonyReadersThatBothPromoteOneGoesOn(): void
    {
        $newer = function () use (&$older): void {
            $older = $this->inTransaction('$store = new Fenceline\Symfony\FencelineStore($locks);
                ($lock = (new Symfony\Component\Lock\LockFactory($store))->createLock($name))->acquireRead();
                echo "r"; fgets(STDIN); $lock->acquire(true); echo "w";')->printed('r');
            ($lock = $this->symfony()->createLock($this->name, 15))->acquireRead();
            $older->proceed();
            try {
                $lock->acquire(true);
            } finally {
                $lock->release();
            }
        };
        $thrown = $this->thrown(fn () => $this->db->transaction($newer), LockAcquiringException::class);
        $this->assertInstanceOf(DeadlockException::class, $thrown->getPrevious()->getPrevious());
        $this->assertSame('rw', $older->output());
    }

    protected function betweenJobs(): array
    {
        $logged = [];
        $logger = $this->createStub(LoggerInterface::class);
        $logger->method('error')->willReturnCallback(static function (string $message) use (&$logged): void {
            $logged[] = $message;
        });
        $container = $this->container();
        $container->set('logger', $logger);
        $container->get(JobBoundary::class)->reset();
        return $logged;
    }

    protected function layer(): string
    {
        return DoctrineDatabase::class;
    }

    private function container(): ContainerBuilder
    {
        class_exists(ContainerBuilder::class) || require_once 'Symfony/Component/DependencyInjection/autoload.php';
        (new FencelineBundle())->build($container = new ContainerBuilder());
        return $container;
    }
}

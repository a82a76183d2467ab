<?php

declare(strict_types=1);

namespace Fenceline\Tests\Transactions;

use Fenceline\Doctrine\TransactionMiddleware;
use Fenceline\Symfony\FencelineBundle;
use Fenceline\Symfony\JobBoundary;
use Symfony\Component\DependencyInjection\ContainerBuilder;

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
        class_exists(ContainerBuilder::class) || require_once 'Symfony/Component/DependencyInjection/autoload.php';
        $container = new ContainerBuilder();
        (new FencelineBundle())->build($container);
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

    protected function layer(): string
    {
        return DoctrineDatabase::class;
    }
}

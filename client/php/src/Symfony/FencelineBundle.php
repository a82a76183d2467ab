<?php

declare(strict_types=1);

namespace Fenceline\Symfony;

use Doctrine\DBAL\Driver\Middleware\AbstractDriverMiddleware;
use Fenceline\Doctrine\TransactionMiddleware;
use Symfony\Component\DependencyInjection\Compiler\CompilerPassInterface;
use Symfony\Component\DependencyInjection\ContainerBuilder;
use Symfony\Component\DependencyInjection\Reference;
use Symfony\Component\HttpKernel\Bundle\Bundle;
use Symfony\Component\Lock;
use Symfony\Component\Semaphore;

/** Lets `framework.lock` and `framework.semaphore` take a `fenceline://` DSN, and ties locks to Doctrine. */
final class FencelineBundle extends Bundle implements CompilerPassInterface
{
    /** @internal The service that a test may set. It exists only with `framework.test`. */
    public const STAND_IN = 'fenceline.stand_in';

    public function build(ContainerBuilder $container): void
    {
        $container->addCompilerPass($this);
        $container->register(JobBoundary::class, JobBoundary::class)
            ->addArgument(new Reference('logger', ContainerBuilder::NULL_ON_INVALID_REFERENCE))
            ->setPublic(true)
            ->addTag('kernel.reset', ['method' => 'reset']);
        if (class_exists(AbstractDriverMiddleware::class)) {
            $container->register(TransactionMiddleware::class, TransactionMiddleware::class)
                ->addTag('doctrine.middleware');
        }
    }

    public function boot(): void
    {
        $this->container->get(JobBoundary::class); // Symfony resets only the services that it has made.
    }

    /** Every store goes through Dsn, since a DSN from the environment is known only at run time. */
    public function process(ContainerBuilder $container): void
    {
        $standIn = null;
        if ($container->has('test.service_container')) {
            $container->register(self::STAND_IN)->setSynthetic(true)->setPublic(true);
            $standIn = new Reference(self::STAND_IN, ContainerBuilder::IGNORE_ON_UNINITIALIZED_REFERENCE);
        }
        foreach ($container->getDefinitions() as $id => $definition) {
            if ($definition->getFactory() === [Lock\Store\StoreFactory::class, 'createStore']) {
                $definition->setFactory([Dsn::class, 'lockStore'])->setArgument(1, $standIn);
            } elseif ($definition->getFactory() === [Semaphore\Store\StoreFactory::class, 'createStore']) {
                $definition->setFactory([Dsn::class, 'semaphoreStore'])->setArgument(1, $standIn);
            } elseif ($id === 'lock.factory.abstract' && $definition->getClass() === Lock\LockFactory::class) {
                $definition->setClass(FencelineLockFactory::class);
            }
        }
    }
}

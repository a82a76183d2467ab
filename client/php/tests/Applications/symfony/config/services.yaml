framework:
    secret: none
    lock:
        default: '%env(LOCK_DSN)%'
        invoices: '%env(LOCK_DSN)%'
        combined: [flock, '%env(LOCK_DSN)%']
        local: flock
        replaced: flock
        literal: 'fenceline://?prefix=literal:'
    semaphore:
        default: '%env(LOCK_DSN)%'
        printers: '%env(LOCK_DSN)%'

services:
    logger: { class: Psr\Log\NullLogger }
    lock.replaced.factory:
        class: Symfony\Component\Lock\LockFactory
        arguments: [!service { class: Fenceline\Symfony\FencelineStore }]
    App\Shop: { autowire: true, public: true }

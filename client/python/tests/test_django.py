import asyncio
import contextlib
import threading
from types import SimpleNamespace

import pytest
import redis
from asgiref.sync import sync_to_async
from celery.signals import task_prerun
from django.core.signals import request_started
from django.db import IntegrityError, connection, connections, transaction
from django.test import Client, TestCase, override_settings
from fenceline import DeadlockError, LeaseLostError, LockBusyError, LockClient, aio
from fenceline.redis import Lock
from shop.models import Order, Product
from testbed import until


@pytest.fixture(autouse=True)
def product(postgres, address):
    return Product.objects.create(left=1)


def sell(product):
    Order.objects.create(product=product)


def is_held(locks, name):
    return locks.inspect(name).holder_count > 0


def take_away(locks, name):
    assert locks.force_release(name, locks.inspect(name).holders[0].fencing_token, immediate=True)


def on_own_connection(work, *args, **options):
    try:
        return work(*args, **options)
    finally:
        connections.close_all()


@pytest.mark.parametrize(("without", "orders"), [([], 1), (["outlast_transaction"], 2)])
def test_the_shop_oversells_only_without_the_safeguard(locks, product, threads, without, orders):
    """The second buyer comes while the first one's request renders its page, after its lock and before its commit."""
    second_has_read, second = threading.Event(), []

    def buy(after_read=lambda: None, render_page=lambda: None):
        return Client().post(f"/buy/{product.id}", after_read=after_read, render_page=render_page).content

    def let_the_second_come():
        second.append(threads.submit(on_own_connection, buy, after_read=second_has_read.set))
        until(lambda: second_has_read.is_set() or locks.inspect(f"product:{product.id}").waiters)

    with override_settings(FENCELINE_WITHOUT=without):
        assert buy(render_page=let_the_second_come) == b"sold"
        assert second[0].result() == (b"sold out" if orders == 1 else b"sold")
    assert product.order_set.count() == orders


@pytest.mark.parametrize("ending", ["commit", "exception", "set_rollback", "failed commit", "closed"])
@pytest.mark.parametrize("using", ["default", "other"])
def test_a_lock_lasts_until_its_transaction_ends(locks, name, ending, using):
    with contextlib.suppress(ZeroDivisionError, IntegrityError), transaction.atomic(using):
        with contextlib.suppress(KeyError), transaction.atomic(using), locks.lock(name) as lease:
            raise KeyError
        assert (lease.remaining(), lease.release(), is_held(locks, name)) == (0, True, True)
        if ending == "exception":
            raise ZeroDivisionError
        if ending == "set_rollback":
            transaction.set_rollback(True, using)
        if ending == "failed commit":
            Order.objects.create(product_id=-1)  # The key is checked at the commit.
        if ending == "closed":
            connections[using].close()
    assert not is_held(locks, name)


def test_a_kept_lock_waits_for_every_database_and_is_renewed_meanwhile(locks, name):
    lease = locks.acquire(name, ttl=0.6)
    with transaction.atomic("other"):
        with transaction.atomic():
            lease.release()
        until(lambda: locks.inspect(name).holders[0].held > 0.8)
    assert not is_held(locks, name)


def test_a_release_on_another_thread_waits_for_the_transaction_that_took_the_lock(locks, name, threads):
    with transaction.atomic():
        assert threads.submit(locks.acquire(name).release).result()
        assert is_held(locks, name)
    assert not is_held(locks, name)


def test_the_lock_is_free_before_the_commit_hooks_run(locks, name):
    seen = []
    with transaction.atomic():
        transaction.on_commit(lambda: seen.append(is_held(locks, name)))
        locks.acquire(name).release()
    assert seen == [False]


def test_the_transaction_may_take_its_lock_again_and_nobody_else_may(locks, name, threads):
    with transaction.atomic():
        first = locks.acquire(name)
        first.release()
        assert threads.submit(locks.try_acquire, name).result() is None
        again = LockClient().acquire_all([name, f"{name}2"], wait=0, ttl=100)
        assert locks.try_acquire(name) is None
        assert again[name].fencing_token == first.fencing_token
        assert again.remaining() > 90
        first.release()
    assert is_held(locks, name)
    assert again.release()
    assert not is_held(locks, name)


def test_a_lock_that_is_taken_again_for_a_shorter_time_is_renewed_at_that_pace(locks, name):
    with pytest.raises(LeaseLostError), transaction.atomic():
        locks.acquire(name, ttl=100).release()
        with locks.lock(name, ttl=1) as again:
            locks.force_release(name, again.fencing_token)
            until(lambda: not again.remaining())  # Only a renewal can show this.


def test_a_failed_group_gives_back_only_what_the_transaction_had_not_used(locks, name, threads):
    used, unused, taken = (name + ending for ending in "abc")
    threads.submit(locks.acquire, taken).result()
    with transaction.atomic():
        locks.acquire(used).release()
        with pytest.raises(LockBusyError):
            locks.acquire_all([used, unused, taken], wait=0)
        assert (is_held(locks, used), is_held(locks, unused)) == (True, False)
    assert not is_held(locks, used)


def test_a_transaction_never_waits_for_its_own_cooldown_or_read_lock(locks, name):
    with transaction.atomic():
        locks.acquire(name).release(cooldown=60)
        with pytest.raises(LockBusyError, match="cooldown"):
            locks.acquire(name)
        locks.acquire(f"{name}read", shared=True).release()
        with pytest.raises(DeadlockError, match="another mode"):
            locks.acquire(f"{name}read")
    assert locks.inspect(name).holders[0].ending


def test_a_lost_lease_rolls_back_a_transaction_inside_it(locks, name, product):
    with pytest.raises(LeaseLostError, match="rolled back"), locks.lock(name), transaction.atomic():
        sell(product)
        take_away(locks, name)
    assert not product.order_set.exists()


def test_a_lost_lease_rolls_back_a_transaction_around_it(locks, name, product):
    with pytest.raises(LeaseLostError, match="rolled back"), transaction.atomic():
        with locks.lock(name):
            sell(product)
        take_away(locks, name)
    assert not product.order_set.exists()


def test_catching_the_loss_and_taking_the_lock_again_saves_no_transaction(locks, name, product):
    with pytest.raises(LeaseLostError, match="rolled back"), transaction.atomic():
        with contextlib.suppress(LeaseLostError), locks.lock(name) as lease:
            sell(product)
            locks.force_release(name, lease.fencing_token)
            lease.renew()
        locks.acquire(name, wait=0).release()
    assert not product.order_set.exists()
    assert not is_held(locks, name)


def test_an_asyncio_lock_guards_a_transaction_on_another_thread(locks, name, product):
    @transaction.atomic
    def work():
        sell(product)
        take_away(locks, name)

    async def view():
        async with aio.LockClient().lock(name):
            with contextlib.suppress(asyncio.CancelledError):
                await sync_to_async(on_own_connection)(work)

    with pytest.raises(LeaseLostError):
        asyncio.run(view())
    assert not product.order_set.exists()


@pytest.mark.parametrize("ending", ["cancelled", "timed out", "lost"])
def test_a_thread_that_outlives_its_asyncio_block_cannot_commit(locks, name, product, ending):
    """Django cancels a view whose caller has gone, and a loss cancels a block. Neither stops `sync_to_async`."""
    has_sold, has_left = threading.Event(), threading.Event()

    @transaction.atomic
    def work():
        sell(product)
        has_sold.set()
        has_left.wait(20)

    async def view():
        with pytest.raises((asyncio.CancelledError, TimeoutError, LeaseLostError)):
            async with aio.LockClient().lock(name, ttl=1), asyncio.timeout(None) as limit:
                working = asyncio.ensure_future(sync_to_async(on_own_connection)(work))
                await asyncio.to_thread(has_sold.wait, 20)
                if ending == "cancelled":
                    asyncio.current_task().cancel()
                elif ending == "timed out":
                    limit.reschedule(0)
                else:
                    take_away(locks, name)
                await asyncio.shield(working)
        has_left.set()
        with pytest.raises(LeaseLostError, match="rolled back"):
            await working
        await sync_to_async(on_own_connection)(transaction.atomic(sell), product)  # The view itself still may.

    asyncio.run(view())
    assert product.order_set.count() == 1


def test_an_asyncio_lock_outlasts_a_commit_that_has_passed_the_guard(locks, name, monkeypatch):
    is_committing, has_left = threading.Event(), threading.Event()

    @transaction.atomic
    def work():
        commit = connection._commit
        monkeypatch.setattr(
            connections["default"], "_commit", lambda: (is_committing.set(), has_left.wait(20), commit())
        )

    async def view():
        async with aio.LockClient().lock(name):
            working = asyncio.ensure_future(sync_to_async(on_own_connection)(work))
            await asyncio.to_thread(is_committing.wait, 20)
        was_held = is_held(locks, name)
        has_left.set()
        await working
        return was_held

    assert asyncio.run(view())
    assert not is_held(locks, name)


def test_the_drop_in_lock_follows_transactions_too(locks, name, product, redis_url):
    with pytest.raises(LeaseLostError), transaction.atomic():
        for _ in range(2):
            with Lock(redis.from_url(redis_url), name, timeout=10, blocking=False):
                sell(product)
        take_away(locks, name)
    assert not product.order_set.exists()


def test_with_no_gateway_the_clock_decides_on_a_commit(link, name, product):
    with LockClient(link["address"], retry=0.1) as cut_off, transaction.atomic(), cut_off.lock(name):
        sell(product)
        link.refuse()
    assert product.order_set.exists()


@pytest.mark.parametrize(
    "next_job",
    [
        lambda: request_started.send(None),
        lambda: task_prerun.send(None, task=SimpleNamespace(request=SimpleNamespace(is_eager=False))),
    ],
    ids=["request", "celery"],
)
def test_a_throttle_guards_only_the_job_that_took_it(locks, name, product, next_job):
    throttle = locks.acquire(name, ttl=0.2, auto_renew=False)
    until(lambda: not throttle.remaining())
    with pytest.raises(LeaseLostError, match="long_lived"), transaction.atomic():
        sell(product)
    next_job()
    with transaction.atomic():
        sell(product)
    assert product.order_set.count() == 1


@pytest.mark.parametrize(("without", "long_lived"), [(["commit_guard"], False), ([], True)])
def test_the_commit_guard_can_be_turned_off(locks, name, product, without, long_lived):
    with override_settings(FENCELINE_WITHOUT=without), transaction.atomic():
        locks.acquire(name, long_lived=long_lived)
        take_away(locks, name)
        sell(product)
    assert product.order_set.exists()


def test_a_deadlock_ends_with_an_error_and_the_other_transaction_goes_on(locks, name, threads):
    both_have_one = threading.Barrier(2)

    @transaction.atomic
    def take(first, second):
        locks.acquire(name + first).release()
        both_have_one.wait()
        return locks.acquire(name + second).release()

    in_order, out_of_order = (threads.submit(on_own_connection, take, *order) for order in ("ab", "ba"))
    with pytest.raises(DeadlockError, match=f"waits for '{name}a' and keeps '{name}b'"):
        out_of_order.result()
    assert in_order.result()


def test_the_transaction_of_a_test_case_keeps_no_lock(locks, name):
    class Case(TestCase):
        def runTest(self):
            assert connection.in_atomic_block
            with transaction.atomic():
                locks.acquire(name).release()
            assert not is_held(locks, name)

    Case.setUpClass()
    try:
        Case().debug()
    finally:
        Case.tearDownClass()
        Case.doClassCleanups()

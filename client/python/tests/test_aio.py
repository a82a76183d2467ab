import asyncio

import pytest
from fenceline import LeaseLostError, aio
from fenceline.testing import AsyncFakeLockClient
from testbed import until


def test_a_lost_lease_cancels_the_block_and_not_its_task(locks, name):
    async def main():
        with pytest.raises(LeaseLostError, match="revoked"):
            async with asyncio.timeout(10), aio.LockClient().lock_all([name, f"{name}2"], ttl=0.6) as group:
                locks.force_release(name, group[name].fencing_token)
                await asyncio.Future()
        await asyncio.sleep(0)
        assert asyncio.current_task().cancelling() == 0

    asyncio.run(main())
    assert list(locks.list(name)) == []


def test_a_cancelled_block_stays_cancelled_though_its_lease_is_lost_too():
    async def main():
        fake = AsyncFakeLockClient()
        async with fake.lock("a"):
            fake.take_away("a")
            asyncio.current_task().cancel()
            await asyncio.Future()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())


def test_the_blocks_own_time_out_is_no_loss(address, name):
    async def main():
        async with aio.LockClient().lock(name), asyncio.timeout(0):
            await asyncio.Future()

    with pytest.raises(TimeoutError):
        asyncio.run(main())


def test_a_cancellation_at_any_step_leaves_no_lock(locks, name):
    async def work(client, steps):
        async with client.lock_all([f"{name}{steps}a", f"{name}{steps}b"], ttl=600):
            await asyncio.sleep(0)

    async def main():
        client = aio.LockClient()
        for steps in range(10_000):
            task = asyncio.create_task(work(client, steps))
            for _ in range(steps):
                await asyncio.sleep(0.0001)
            if not task.cancel():
                return steps
            await asyncio.wait([task])
            assert task.cancelled()
        return 0

    assert asyncio.run(main()) > 3
    until(lambda: not list(locks.list(name)))


def test_one_client_serves_several_loops_and_renews_while_none_runs(locks, name):
    client = aio.LockClient()
    lease = asyncio.run(client.acquire(name, ttl=0.6))
    until(lambda: locks.inspect(name).holders[0].held > 0.8)
    assert asyncio.run(lease.release())

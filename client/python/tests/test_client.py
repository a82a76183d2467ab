"""What the conformance suite leaves to each language."""

import math
import pickle
import re
import subprocess
from pathlib import Path

import fenceline._network
import pytest
from fenceline import InvalidArgumentError, LeaseLostError, LockBusyError, LockClient, LockError
from fenceline.testing import FakeLockClient
from testbed import ROOT, until


def test_a_name_goes_to_the_home_that_other_clients_choose_and_returns_there(testbed, address, name):
    links = [testbed.proxy(address) for _ in range(3)]
    addresses = [link["address"] for link in links]
    script = """
        const { ranked } = await import("./dist/test/framework/homes.js");
        const [name, ...addresses] = process.argv.slice(1);
        const gateways = addresses.map((address, index) => ({ address, index }));
        for (let i = 0; i < 12; i++) console.log(ranked(`${name}库${i}`, gateways)[0].index);
    """
    command = ["node", "--input-type=module", "--eval", script, name, *addresses]
    homes = [links[int(index)] for index in subprocess.check_output(command, cwd=ROOT).split()]
    for i, home in enumerate(homes):
        with LockClient(addresses) as locks, locks.lock(f"{name}库{i}"):
            until(lambda home=home: [link for link in links if link["connections"]] == [home])

    locks, home = LockClient(addresses), homes[0]
    home.refuse()
    locks.inspect(f"{name}库0")
    home.heal()
    until(lambda: locks.inspect(f"{name}库0") and home["connections"])


@pytest.mark.slow
def test_an_endless_wait_keeps_its_place_beyond_the_limit_of_one_request(locks, name, threads, monkeypatch):
    monkeypatch.setattr(fenceline._network, "MAX_WAIT", 5)
    monkeypatch.setattr(fenceline._network, "_LATE_ANSWER", 3.5)
    blocker = locks.acquire(name)
    endless = threads.submit(locks.acquire, name, wait=math.inf, ttl=0.5, auto_renew=False)
    until(lambda: locks.inspect(name).holders[0].held > 2)
    later = threads.submit(locks.acquire, name)
    until(lambda: endless.done() or locks.inspect(name).holders[0].held > 5.3)
    blocker.release()
    assert endless.result().fencing_token < later.result().fencing_token


def test_a_release_that_failed_is_sent_again_with_its_cooldown(link, locks, name):
    lease = LockClient(link["address"], retry=0.1).acquire(name)
    link.refuse()
    with pytest.raises(LockError):
        lease.release(cooldown=600)
    link.heal()
    assert until(lambda: [each for each in locks.inspect(name).holders if each.ending])[0].remaining > 500


def test_the_blocks_own_error_is_the_cause_of_a_loss():
    fake = FakeLockClient()
    with pytest.raises(LeaseLostError) as raised, fake.lock("a"):
        fake.take_away("a")
        raise KeyError
    assert isinstance(raised.value.__cause__, KeyError)


def test_a_decorated_function_takes_the_lock_at_each_call():
    fake = FakeLockClient()
    holder = fake.lock("a")(lambda: fake.inspect("a").holders[0].fencing_token)
    assert holder() < holder()
    assert not fake.inspect("a").holders


def test_a_function_that_would_run_after_the_release_cannot_be_decorated():
    async def coroutine():
        pass

    def generator():
        yield

    async def async_generator():
        yield

    fake = FakeLockClient()
    for decorator in (fake.lock("a"), fake.lock_all(["a"])):
        for function in (coroutine, generator, async_generator):
            with pytest.raises(InvalidArgumentError, match="after the release"):
                decorator(function)


def test_the_fake_tells_a_holder_when_its_lease_is_taken_away():
    fake, losses = FakeLockClient(), []
    group = fake.rival().acquire_all(["a", "b"])
    group.on_lost(losses.append)
    fake.take_away("a")
    assert group.remaining() == 0
    assert fake.try_acquire("a")
    assert until(lambda: losses)[0].code == "LOST"
    with pytest.raises(AssertionError, match="nobody holds"):
        fake.take_away("c")


def test_no_secret_is_shown(address, name):
    locks = LockClient(address, token="secret-0123456789abcdef")
    lease = locks.acquire(name)
    with pytest.raises(LockBusyError) as busy:
        locks.acquire(name, wait=0)
    shown = repr([locks, vars(locks), lease, vars(lease), vars(lease._held[0]), busy.value])
    assert "secret" not in shown
    assert lease._held[0].request.identity["leaseToken"] not in shown


def test_an_error_survives_pickling():
    assert pickle.loads(pickle.dumps(LockError("no", "PERMISSION_DENIED"))).code == "PERMISSION_DENIED"


@pytest.mark.parametrize("typed", [" {}\r\n", '"{}"', "{} # the gateway", "{0}, {0},"])
def test_an_address_works_as_it_is_typed(address, monkeypatch, typed):
    monkeypatch.setenv("FENCELINE_ADDRESS", typed.format(address.replace("127.0.0.1", "LocalHost")))
    assert LockClient(retry=2).inspect("free").holders == ()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"address": "redis://user:secret@host"}, "host:port, not '…@host'"),
        ({"address": "50051"}, "host:port"),
        ({"address": "host:70000"}, "host:port"),
        ({"address": []}, "at least one"),
        ({"token": "secret\nsecret"}, "one line"),
        ({"token": "secret", "token_file": __file__}, "not both"),
        ({"token_file": "secret"}, "token_file can't be read"),
        ({"ca_file": __file__}, "ca_file can't be used"),
        ({"cert_file": __file__}, "go together"),
        ({"allow_insecure_token": "false"}, "True or False"),
        ({"retry": 10_000}, "seconds"),
    ],
)
def test_a_bad_setting_is_named(options, cause):
    with pytest.raises(InvalidArgumentError, match=cause) as raised:
        LockClient(**options)
    assert "secret" not in str(raised.value)


def test_a_bad_argument_is_named():
    fake = FakeLockClient()
    for call, cause in [
        (lambda: fake.acquire(7), "name must be a str"),
        (lambda: fake.acquire("\ud800"), "surrogate"),
        (lambda: fake.acquire("a", ttl="30"), "ttl must be a number"),
        (lambda: fake.acquire("a", wait=math.nan), "wait must be"),
        (lambda: fake.acquire("a", shared=True, max_holders=2), "leave shared out"),
        (lambda: fake.acquire_all("name"), "a list"),
        (lambda: fake.acquire("a", timeout=5), "timeout"),
        (lambda: LockClient(tokenfile="a"), "tokenfile"),
    ]:
        with pytest.raises((InvalidArgumentError, TypeError), match=cause):
            call()


def test_the_readmes_samples_run(address, redis_url):
    import redis

    sales = []

    async def ship(fencing_token):
        sales.append(fencing_token)

    names = {"sell_one": sales.append, "ship_one": ship, "redis_client": redis.from_url(redis_url)}
    for sample in re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text(), re.S):
        exec(sample, names)
    assert len(sales) == 3

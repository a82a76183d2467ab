"""Each story is played with redis-py's lock and with ours. It returns what each of its calls did."""

import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import redis.lock
from django_redis.cache import RedisCache
from fenceline import LockClient
from fenceline.redis import Lock
from testbed import until


def outcome(call, *args, **options):
    try:
        return call(*args, **options)
    except (redis.RedisError, AttributeError) as error:
        return type(error).__name__


def in_block(lock, work=lambda: None):
    with lock as entered:
        work()
        return entered is lock


def on_thread(call):
    with ThreadPoolExecutor() as pool:
        return pool.submit(outcome, call).result()


def one_holder(new, _):
    a, b = new(), new()
    yield from (a.locked(), a.owned(), a.acquire(), a.locked(), a.owned(), b.locked(), b.owned())
    yield from (a.acquire(blocking=False), b.acquire(blocking=False), b.acquire(blocking_timeout=0.05), a.owned())
    yield from (outcome(b.release), a.release(), outcome(a.release), a.locked(), a.owned(), b.acquire(), b.release())


def blocks(new, _):
    a = new()
    yield from (in_block(a), a.locked(), outcome(in_block, a, a.release))
    yield outcome(in_block, a, lambda: in_block(new(blocking=False)))
    yield from (outcome(in_block, a, lambda: in_block(new(blocking_timeout=0.05))), a.locked())


def waiting(new, _):
    a, b = new(timeout=0.2), new(timeout=5, blocking=False)
    yield from (a.acquire(), b.acquire(), b.acquire(blocking=True), a.owned())
    yield from (outcome(a.extend, 5), outcome(a.reacquire), outcome(a.release), outcome(a.release), b.owned())


def running_out(new, _):
    a = new(timeout=0.15)
    yield outcome(in_block, a, lambda: until(lambda: not a.locked()))


def extending(new, seconds_left):
    a, endless = new(timeout=10), new()
    yield from (outcome(a.extend, 1), outcome(a.reacquire), a.acquire(), seconds_left())
    yield from (a.extend(20), seconds_left(), a.extend(50, replace_ttl=True), seconds_left(), a.release())
    yield from (endless.acquire(), outcome(endless.extend, 1), outcome(endless.reacquire))


def own_tokens(new, _):
    a, b = new(), new()
    yield from (a.acquire(token="same"), a.local.token, b.acquire(token="same", blocking=False), b.owned())
    yield from (a.release(), a.local.token)


def other_threads(new, _):
    a, b = new(), new(thread_local=False)
    yield from (a.acquire(), on_thread(a.release), a.release())
    yield from (b.acquire(), on_thread(b.owned), on_thread(b.release), b.locked())


def shortening(new, seconds_left):
    a = new(timeout=20)
    yield from (a.acquire(), a.extend(10, replace_ttl=True), seconds_left())
    yield from (a.extend(40, replace_ttl=True), a.reacquire(), seconds_left())


def no_timeout(new, seconds_left):
    yield from (new().acquire(), seconds_left())


def handing_over(new, _):
    a, b = new(), new()
    a.acquire()
    b.local.token = a.local.token
    yield from (b.owned(), outcome(b.release))


def asking_on_another_thread(new, _):
    a = new()
    yield from (a.acquire(), on_thread(a.owned))


def a_month(new, _):
    yield outcome(new(timeout=30 * 86_400).acquire)


@pytest.fixture(params=["lock_class", "cache.lock"])
def play(request, redis_url, locks, name):
    server = redis.from_url(redis_url)

    def play(story, is_ours):
        if request.param == "lock_class":
            key, named = name, name.encode()
            make, extra = server.lock, {"lock_class": Lock if is_ours else None}
        else:
            key, named = f":1:{name}", name
            options = {"REDIS_CLIENT_CLASS": "fenceline.redis.Redis"} if is_ours else {}
            make, extra = RedisCache(redis_url, {"OPTIONS": options}).lock, {}

        def seconds_left():
            left = locks.inspect(key).holders[0].remaining if is_ours else server.pttl(key) / 1000
            return None if left < 0 else round(left, -1)

        assert isinstance(make(named, **extra), Lock) == is_ours
        outcomes = list(story(lambda **options: make(named, **extra, **options), seconds_left))
        assert not (server.delete(key) and is_ours)
        return outcomes

    return play


@pytest.mark.parametrize("story", [one_holder, blocks, waiting, running_out, extending, own_tokens, other_threads])
def test_it_does_what_redis_pys_lock_does(play, story):
    assert play(story, is_ours=True) == play(story, is_ours=False)


@pytest.mark.parametrize(
    ("story", "theirs", "ours"),
    [
        (shortening, [True, True, 10, True, True, 20], [True, True, 20, True, True, 40]),
        (no_timeout, [True, None], [True, 30]),
        (handing_over, [True, None], [False, "LockNotOwnedError"]),
        (asking_on_another_thread, [True, "AttributeError"], [True, False]),
        (a_month, [True], ["LockError"]),
    ],
)
def test_the_listed_differences(play, story, theirs, ours):
    assert (play(story, is_ours=False), play(story, is_ours=True)) == (theirs, ours)


def test_each_method_takes_the_same_arguments():
    for method, theirs in inspect.getmembers(redis.lock.Lock, inspect.isfunction):
        if method != "do_acquire":
            assert list(inspect.signature(getattr(Lock, method)).parameters) == list(
                inspect.signature(theirs).parameters
            )


def test_an_outage_is_redis_pys_connection_error(link, redis_url, name, monkeypatch):
    monkeypatch.setattr(Lock, "client", LockClient(link["address"], retry=0.1))
    lock = Lock(redis.from_url(redis_url), name)
    assert lock.acquire()
    assert lock.fencing_token > 0
    link.refuse()
    assert [outcome(lock.locked), outcome(lock.release)] == ["ConnectionError", "ConnectionError"]
    link.heal()
    assert [lock.release(), lock.locked()] == [None, False]

"""What the conformance suite cannot show of the Python client: its blocks, tasks and threads."""

import asyncio
import concurrent.futures
import contextlib
import gc
import os
import pathlib
import pickle
import queue
import signal
import subprocess
import sys
import threading

import pytest

from cluster import eventually

SOURCE = pathlib.Path(__file__).resolve().parents[2] / "clients/python/src"
sys.path.insert(0, str(SOURCE))

import tideline  # noqa: E402 (found through the path above)
from tideline import UNTYPED, HoldLost, _runner  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error")

STEPS = UNTYPED.timeline("steps")
A, AUTO, STALLED = map(UNTYPED.collection, ["a", "auto", "stalled"])


@pytest.fixture
def admin(node):
    with node.connect() as connection:
        connection.sql(
            "CREATE TIME DOMAIN steps (TYPE COUNTER)",
            "CREATE COLLECTION a (TIME DOMAIN steps, UPPER 1000000)",
            "CREATE COLLECTION auto (TIME DOMAIN steps, UPPER AUTO)",
            "CREATE COLLECTION stalled (TIME DOMAIN steps)",
        )
        yield connection


@pytest.fixture
def client(node, admin):
    with tideline.Client(node.address) as client:
        yield client


@pytest.fixture
def run(node, admin, caplog):
    """Runs a coroutine function with an AsyncClient, which must leave no task and log nothing."""

    async def main(work):
        async with tideline.AsyncClient(node.address) as client:
            await work(client)
        assert asyncio.all_tasks() == {asyncio.current_task()}

    yield lambda work: asyncio.run(main(work))
    gc.collect()
    assert caplog.get_records("call") + caplog.records == []


def holds(admin):
    return [row["kind"] for row in admin.sql("SHOW HOLDS") if row["kind"] in ("session", "read")]


def test_a_hold_lasts_for_its_block_and_no_longer(client, admin):
    scope = client.acquire(A)
    with scope as hold:
        assert (hold.ts.ticks, holds(admin)) == (0, ["session"])
    assert (hold.trusted_for(), holds(admin)) == (0, [])
    with pytest.raises(RuntimeError, match="block has ended"):
        print(hold.ts)
    with pytest.raises(RuntimeError, match="only once"), scope:
        pass


def test_a_hold_that_is_never_entered_or_never_left_is_reported(client, admin):
    with pytest.warns(RuntimeWarning, match="holds nothing"):
        client.acquire(A)
    with pytest.warns(RuntimeWarning, match="never left"):
        hold = client.acquire(A).__enter__()
        eventually(lambda: gc.collect() is None or not holds(admin))
    with pytest.raises(RuntimeError):
        print(hold.ts)


def test_a_lost_hold_is_not_hidden_by_an_exception_of_its_block(client, admin):
    with pytest.raises(KeyError), client.acquire(A):
        raise KeyError
    assert holds(admin) == []
    with pytest.raises(HoldLost) as raised, client.acquire(A):
        admin.sql("DROP COLLECTION a")
        raise KeyError
    assert isinstance(raised.value.__context__, KeyError)


def test_a_lost_hold_is_not_hidden_by_a_generator_that_is_closed(client, admin):
    def rows():
        with client.acquire(A) as hold:
            yield hold.ts

    reading = rows()
    next(reading)
    admin.sql("DROP COLLECTION a")
    with pytest.raises(HoldLost):
        reading.close()


def test_the_blocks_of_asyncio(run, admin):
    async def work(client):
        async with client.write(AUTO) as ts:
            assert not (await client.read(AUTO, wait=False)).ready
        assert await client.read(AUTO) == tideline.Read(ts, True)
        with pytest.raises(KeyError):
            async with client.write(AUTO):
                raise KeyError
        assert len(admin.sql("SHOW WRITES")) == 1
        with pytest.raises(HoldLost) as raised:
            async with client.acquire(A):
                admin.sql("DROP COLLECTION a")
                raise KeyError
        assert isinstance(raised.value.__context__, KeyError)

        async def rows():
            async with client.acquire(STALLED, wait=False) as hold:
                yield hold.ts

        reading = rows()
        await anext(reading)
        admin.sql("DROP COLLECTION stalled")
        with pytest.raises(HoldLost):
            await reading.aclose()

    run(work)


def test_a_hold_is_given_up_whatever_leaving_it_raises(client, admin):
    with pytest.raises(tideline.InvalidArgument), client.acquire(A) as hold:
        hold.release_timeout = -1
    eventually(lambda: not holds(admin))
    with pytest.raises(KeyboardInterrupt), client.acquire(A):
        raise KeyboardInterrupt
    eventually(lambda: not holds(admin))
    with pytest.raises(tideline.Closed), client.acquire(A):
        client.close()
    assert holds(admin) == []


def test_a_write_is_finished_only_by_a_block_that_completes(client, admin):
    with client.write(AUTO, count=3) as ts:
        assert not client.read(AUTO, wait=False).ready
    assert client.read(AUTO) == tideline.Read(ts + 2, True)

    with pytest.raises(OSError) as raised, client.write(AUTO) as failed:
        raise OSError("the store's answer was lost")
    assert failed.token in raised.value.__notes__[0]
    warns = pytest.warns(RuntimeWarning, match="still open")
    with warns, pytest.raises(KeyboardInterrupt), client.write(AUTO) as interrupted:
        raise KeyboardInterrupt
    client.close()
    assert [row["ts"] for row in admin.sql("SHOW WRITES")] == [failed.ticks, interrupted.ticks]


def test_a_task_cancelled_at_any_step_leaves_nothing(run, admin):
    """Each task is cancelled one pass of the loop later than the last, until one completes."""

    async def work(client):
        async def hold():
            async with client.acquire(A):
                await asyncio.sleep(0)

        async def write():
            async with client.write(AUTO):
                pass

        async def watch():
            async with client.watch(A) as updates:
                await anext(updates)

        for job in hold, write, watch, lambda: client.next(STEPS):
            for passes in range(10_000):
                task = asyncio.create_task(job())
                for _ in range(passes):
                    await asyncio.sleep(0)
                    admin.call("ping")  # gives the node time to answer
                task.cancel()
                await asyncio.wait([task])
                if not task.cancelled():
                    break
            task.result()
            assert passes > 2
        await client.ping()
        await client.ping()
        assert (holds(admin), admin.sql("SHOW WRITES"), client._session.watches) == ([], [], {})

    run(work)


def test_callers_that_give_up_do_not_harm_those_that_share_their_request(run):
    async def work(client):
        calls = [asyncio.create_task(client.next(STEPS, 2)) for _ in range(100)]
        for first in 0, 1:  # before the request is sent, and after
            await asyncio.sleep(0)
            for call in calls[first::3]:
                call.cancel()
        ticks = [ts.ticks for ts in await asyncio.gather(*calls[2::3])]
        assert ticks == list(range(3, 3 + 4 * len(ticks), 4))

    run(work)


def test_ctrl_c_ends_a_wait_and_its_hold(client, admin):
    def interrupt():
        eventually(lambda: holds(admin))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with concurrent.futures.ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(interrupt)
        client.read(STALLED, timeout=600)
    signal.signal(signal.SIGINT, previous)
    eventually(lambda: not holds(admin))
    assert client.ts(STEPS).ticks == 0


def test_ctrl_c_just_as_the_answer_arrives_loses_and_leaves_nothing(client, admin, monkeypatch):
    class Interrupted(queue.SimpleQueue):
        def get(self):
            super().get()
            raise KeyboardInterrupt

    updates = client.watch(A)
    with monkeypatch.context() as patch:
        patch.setattr(_runner, "SimpleQueue", Interrupted)
        scope = client.acquire(A)
        for call in scope.__enter__, client.write(AUTO).__enter__, updates.__next__:
            with pytest.raises(KeyboardInterrupt):
                call()
        with pytest.raises(KeyboardInterrupt):
            client.open_write(AUTO)
    eventually(lambda: not holds(admin) and not admin.sql("SHOW WRITES"))
    assert (next(updates)[0].name, client.ts(STEPS).ticks) == ("a", 2)


def test_threads_get_their_own_timestamps_until_the_client_is_closed(client):
    taken = [[] for _ in range(8)]

    def take(own):
        with pytest.raises(tideline.Closed):
            while True:
                own.append(client.next(STEPS))

    with concurrent.futures.ThreadPoolExecutor(len(taken)) as pool, contextlib.closing(client):
        jobs = [pool.submit(take, own) for own in taken]
        eventually(lambda: min(map(len, taken)) > 20)
    for job, own in zip(jobs, taken, strict=True):
        job.result()
        assert own == sorted(own)
    assert len(set().union(*taken)) == sum(map(len, taken))


def test_a_slow_consumer_gets_the_latest_frontier_and_every_drop(client, admin):
    admin.sql("CREATE COLLECTION s.x (TIME DOMAIN steps)")
    with client.watch(A, UNTYPED.collection("s.*")) as updates, client.watch(STALLED, A) as other:
        start = {frontier.name: frontier for frontier in next(updates)}["a"].upper
        admin.sql("DROP COLLECTION s.x")
        client.advance(STALLED.to(start))
        for step in range(1, 200):
            client.advance(A.to(start + step))
        while all(f.name != "a" or f.upper < start + 199 for f in next(other)):
            pass
        got = [(frontier.name, frontier.dropped, frontier.upper) for frontier in next(updates)]
        assert got == [("s.x", True, None), ("a", False, start + 199)]
    assert list(updates) == []


def test_a_watch_outlives_a_cancelled_wait_and_ends_with_its_client_or_its_loop(run):
    async def work(client):
        async for _ in client.watch(A):
            break
        await client.ping()
        assert client._session.watches == {}

        updates = client.watch(STALLED)
        upper = (await anext(updates))[0].upper
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(updates), 0.01)
        await client.advance(STALLED.through(upper))
        assert (await anext(updates))[0].upper == upper + 1
        waiting = asyncio.ensure_future(anext(updates))
        await client.close()
        with pytest.raises(tideline.Closed):
            await waiting

    run(work)


def test_bad_arguments_fail_only_their_own_call(client):
    for call in (
        lambda: client.next(STEPS, 0),
        lambda: client.next(STEPS, 1.5),
        lambda: client.next(STEPS, 2**64),
        lambda: client.next(STEPS, timeout=float("nan")),
        lambda: client.ts(UNTYPED.timeline("\udc80")),
        lambda: client.ts("steps"),
        lambda: client.finalize(STEPS, 5),
        lambda: client.read("a"),
        lambda: client.advance("a"),
        lambda: A.through(5),
        lambda: client.claim(A, holds=[object()]),
        lambda: client.sql("/* a /* b */ */ subscribe to a"),
        lambda: UNTYPED.at(5),
    ):
        with pytest.raises(tideline.InvalidArgument):
            call()
    assert client.next(STEPS).ticks == 1


def test_reports_of_every_kind_go_in_one_call(client):
    zero = client.ts(STEPS)
    client.advance(A.to(zero + 2_000_000, from_=zero + 1_000_000), STALLED.through(zero + 4))
    assert [f.upper.ticks for f in client.frontiers(A, STALLED)] == [2_000_000, 5]
    client.advance(A.closed(), STALLED.through(zero + 5, from_=zero + 5))
    assert [f.upper for f in client.frontiers(A, STALLED)] == [None, zero + 6]


def test_errors_keep_their_details_through_pickle(client):
    with pytest.raises(tideline.UpperMismatch) as raised:
        client.advance(A.closed(from_=client.ts(STEPS)))
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.code, error.collection, error.upper.ticks) == ("upper_mismatch", "a", 1000000)


def test_a_long_answer_is_whole(run):
    names = [f"s.c{n:04}" for n in range(3000)]

    async def work(client):
        await asyncio.gather(*(client.sql(f"CREATE CONSTANT COLLECTION {n}") for n in names))
        assert [row[0] for row in (await client.sql("SHOW COLLECTIONS LIKE 's.%'")).rows] == names

    run(work)


def test_an_async_client_refuses_another_loop(node):
    client = tideline.AsyncClient(node.address)
    with asyncio.Runner() as first:
        first.run(client.ping())
        with pytest.raises(RuntimeError, match="event loop"):
            asyncio.run(client.ping())
    with pytest.raises(tideline.Closed):
        asyncio.run(client.ping())


FORKS = """
import os, sys, tideline
from tideline import UNTYPED
client = tideline.Client(sys.argv[1])
with client.acquire(UNTYPED.collection("a")) as hold:
    if os.fork() == 0:
        assert hold.trusted_for() == 0
        with tideline.Client(sys.argv[1]) as own:
            own.ping()
        client.ping()
    os.wait()
print("the hold stood")
"""


def test_a_forked_child_gets_an_error_and_leaves_its_parent_alone(node, admin):
    ran = subprocess.run(
        [sys.executable, "-c", FORKS, node.address],
        env={**os.environ, "PYTHONPATH": str(SOURCE)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (ran.returncode, ran.stdout) == (0, "the hold stood\n"), ran.stderr
    assert "Closed: a client does not survive fork()" in ran.stderr.splitlines()[-1]
    assert "AssertionError" not in ran.stderr


def test_a_name_changes_nothing_in_another_domain(client, admin):
    admin.sql("CREATE TIME DOMAIN other (TYPE COUNTER)", "CREATE COLLECTION o (TIME DOMAIN other)")
    steps, other = (client.domain(name, tideline.Counter) for name in ("steps", "other"))
    misnamed, own = other.collection("stalled"), steps.collection("a")
    before = admin.sql("SHOW COLLECTIONS")
    for call in [
        lambda: client.advance(misnamed.closed()),
        lambda: client.advance(own.closed(), misnamed.closed()),
        lambda: client.claim(own, misnamed),
        lambda: client.hold("h", misnamed, at=steps.at(0)),
        lambda: client.next(other.timeline("steps")),
        lambda: client.finalize(other.timeline("steps"), steps.at(9)),
        lambda: client.open_write(other.collection("auto")),
        lambda: client.open_write(steps.collection("auto"), timeline=other.timeline("steps")),
    ]:
        with pytest.raises(tideline.DomainMismatch):
            call()
    assert admin.sql("SHOW COLLECTIONS") == before
    assert client.next(steps).ticks == 1
    assert client.advance(own.closed(), other.collection("o").closed()) == []


def test_a_mistaken_argument_is_explained(node, client):
    steps = client.domain("steps", tideline.Counter)
    ts, invalid = steps.at(1), tideline.InvalidArgument
    for call, kind, advice in [
        (lambda: client.domain("steps", "counter"), invalid, "tideline.Counter"),
        (lambda: client.reclock(ts, "steps"), invalid, r"domain\(\)"),
        (lambda: tideline.Client(("127.0.0.1", 1)), invalid, "HOST:PORT"),
        (lambda: tideline.Client(node.address, password="secret"), invalid, "no user"),
        (lambda: steps.parse(None), invalid, "is a str"),
        (lambda: steps.parse(ts.token.encode()), invalid, "is a str"),
        (lambda: client.ts(steps, after=ts.token), invalid, r"parse\(\)"),
        (lambda: ts - ts, TypeError, "ticks_after"),
        (lambda: ts == 1, TypeError, "no time domain"),
    ]:
        with pytest.raises(kind, match=advice):
            call()
    assert ts not in (None, "text")
    with pytest.warns(RuntimeWarning, match="opens nothing"):
        client.write(AUTO)


def test_an_async_client_says_that_it_ended_with_its_loop(node):
    client = tideline.AsyncClient(node.address)
    asyncio.run(client.ping())
    with pytest.raises(tideline.Closed, match="event loop"):
        asyncio.run(client.ping())

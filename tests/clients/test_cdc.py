"""examples/cdc, on a real PostgreSQL, while leaders die and the ingester is replaced."""

import concurrent.futures
import contextlib
import importlib
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psycopg
import pytest

from cluster import eventually
from manual import example

ROOT = Path(__file__).resolve().parents[2]
CLIENT = ROOT / "clients/python/src"
sys.path[:0] = [str(ROOT / "bench"), str(CLIENT)]

import postgres  # noqa: E402 (found through the path above)

EXAMPLE = ROOT / "examples" / "cdc"
PATIENCE_S = 120
STEP = 0  # the account whose balance counts the source's transactions


@pytest.fixture
def cluster(make_cluster):
    """By default nothing is compacted for two minutes after a change of leader."""
    return make_cluster(flags=("--election-timeout-ms", "1000", "--hold-grace-ms", "1000")).start()


@pytest.fixture
def source(cluster, monkeypatch):
    monkeypatch.setenv("TIDELINE_CONNECT", cluster.connect_flag)
    monkeypatch.setenv("PYTHONPATH", str(CLIENT))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    with postgres.primary(wal_level="logical", fsync="off") as server:
        server.query("CREATE DATABASE store")
        monkeypatch.setenv("SOURCE", server.conninfo)
        monkeypatch.setenv("STORE", f"{server.conninfo} dbname=store")
        yield server


@pytest.fixture
def start(source):
    """Runs a program of the example until the test ends."""
    with contextlib.ExitStack() as stack:

        def run(name):
            process = subprocess.Popen(
                [EXAMPLE / name], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield run


@pytest.fixture
def reading(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return importlib.import_module("read")


def test_the_guide(start):
    for line in example("docs/cdc.md", "setup.py").splitlines():
        process = start(ROOT / line.removesuffix(" &"))
        if not line.endswith("&"):
            assert process.wait(PATIENCE_S) == 0, process.stderr.read()
    commands = ["bash", "-ec", example("docs/cdc.md", "read.py")]
    shown = subprocess.check_output(commands, cwd=ROOT, text=True, timeout=PATIENCE_S)
    assert shown.startswith("Page(balances={1: 70, 2: 30}, total=100, token='t")


class Workload:
    """A writer that records the table after each transaction, and readers that check against it."""

    def __init__(self, conninfo, reader):
        self.conninfo, self.reader = conninfo, reader
        self.states = [{}]
        self.committed = 0, "0/0"  # the latest step, and an LSN that covers it
        self.seen = 0  # the latest step that a finished read has shown
        self.lock = threading.Lock()
        self.stopping = threading.Event()

    def write(self):
        upsert = "INSERT INTO accounts VALUES (%s, %s) ON CONFLICT (id) DO UPDATE SET balance = %s"
        with psycopg.connect(self.conninfo, autocommit=True) as source:
            while not self.stopping.wait(0.02):
                state = dict(self.states[-1])
                step = len(self.states)
                changed, moved, to = random.sample(range(1, 9), 3)
                updates = (changed, 1), (changed, random.randint(-99, 99)), (STEP, step)
                with source.transaction():
                    for key, balance in updates:
                        source.execute(upsert, [key, balance, balance])
                        state[key] = balance
                    if moved in state:
                        source.execute("DELETE FROM accounts WHERE id = %s", [to])
                        source.execute("UPDATE accounts SET id = %s WHERE id = %s", [to, moved])
                        state[to] = state.pop(moved)
                    self.states.append(state)
                flushed = source.execute("SELECT pg_current_wal_flush_lsn()").fetchone()[0]
                self.committed = step, flushed

    def read(self, own_writes):
        token = "0/0"
        while not self.stopping.is_set():
            written, after = self.committed if own_writes else (0, token)
            least = max(written, self.seen)
            page = self.reader.read(after)
            step = page.balances.get(STEP, 0)
            assert step >= least, "older than a write or an earlier read"
            assert page.balances == self.states[step]
            assert page.total == sum(page.balances.values())
            token = page.token
            with self.lock:
                self.seen = max(self.seen, step)


def test_a_reader_without_its_hold_is_caught(source, start, reading, monkeypatch):
    assert start("setup.py").wait(PATIENCE_S) == 0
    for name in "ingest.py", "view.py", "compact.py":
        start(name)
    read_store = reading.store.read

    def read_once_compacted(versions, collection, ts):
        eventually(lambda: STEP not in read_store(versions, "accounts", ts), "compaction")
        return read_store(versions, collection, ts)

    monkeypatch.setattr(reading.store, "read", read_once_compacted)
    with contextlib.ExitStack() as stack:
        reader = stack.enter_context(contextlib.closing(reading.Reader()))
        unheld = reader.client.read
        reader.client.acquire = lambda *a, **k: contextlib.nullcontext(unheld(*a, **k))
        work = Workload(source.conninfo, reader)
        threads = stack.enter_context(concurrent.futures.ThreadPoolExecutor(1))
        stack.callback(work.stopping.set)
        threads.submit(work.write)
        eventually(lambda: work.committed[0], "a write")
        with pytest.raises(AssertionError, match="older than a write"):
            work.read(own_writes=True)


def test_no_reader_sees_wrong_data(cluster, source, start, reading, monkeypatch):
    assert start("setup.py").wait(PATIENCE_S) == 0
    first, view, compactor = map(start, ["ingest.py", "view.py", "compact.py"])
    assert "owns accounts" in first.stdout.readline()

    read_store = reading.store.read

    def read_slowly(*arguments):
        """Gives the compactor time to pass a reader that nothing protects."""
        time.sleep(random.choice([0, 0, 0.8]))
        return read_store(*arguments)

    monkeypatch.setattr(reading.store, "read", read_slowly)
    with contextlib.ExitStack() as stack:
        reader = stack.enter_context(contextlib.closing(reading.Reader()))
        work = Workload(source.conninfo, reader)
        threads = stack.enter_context(concurrent.futures.ThreadPoolExecutor(5))
        stack.callback(work.stopping.set)
        jobs = [threads.submit(work.write)]
        jobs += [threads.submit(work.read, own) for own in (True, True, False, False)]

        def await_progress():
            goal = len(work.states) + 30
            eventually(lambda: work.seen >= goal or any(job.done() for job in jobs), "new reads")
            for job in jobs:
                assert not job.done() or job.result()

        def replace_leader():
            leader = cluster.leader()
            leader.kill()
            await_progress()
            leader.start()
            eventually(leader.serves)
            reached = int(source.query("SELECT pg_current_wal_flush_lsn() - '0/0'"))
            with leader.connect() as client:
                eventually(lambda: client.since("accounts") > reached, "compaction to go on")

        await_progress()
        replace_leader()
        first.send_signal(signal.SIGSTOP)
        second = start("ingest.py")
        assert "owns accounts" in second.stdout.readline()
        await_progress()
        replace_leader()
        first.send_signal(signal.SIGCONT)
        assert first.wait(PATIENCE_S) == 1
        assert first.stderr.read().startswith("replaced: ")
        await_progress()
        work.stopping.set()
    for job in jobs:
        job.result()
    assert [process.poll() for process in (second, view, compactor)] == [None] * 3

    with psycopg.connect(f"{source.conninfo} dbname=store", autocommit=True) as store:
        live = len(work.states[-1]) + 1
        count = "SELECT count(*) FROM versions"
        eventually(lambda: store.execute(count).fetchone()[0] == live, "full compaction")

"""examples/bank, built on the installed library and run against real nodes."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from cluster import eventually
from programs import output_of
from rpc import PATIENCE_S

HERE = Path(__file__).resolve().parent
OPENING = [100] * 10
TOTAL = sum(OPENING)
VERSIONS_MAX = 1000


class Process:
    """One role. With -s it does a round only when it is asked."""

    def __init__(self, command, environment, log):
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, bufsize=0, env=environment
            )

    def lines(self):
        assert not self.process.poll()
        return [line.split() for line in self.log.read_text().split("\n")[:-1]]

    def said(self, word):
        return [list(map(int, numbers)) for first, *numbers in self.lines() if first == word]

    def after(self, action):
        """The next line, without its timestamp."""
        count = len(self.lines())
        action()
        word, _, *numbers = eventually(lambda: self.lines()[count:], "a round")[0]
        return [word, *map(int, numbers)]

    def round(self):
        return self.after(lambda: self.process.stdin.write(b"\n"))

    def until(self, *expected):
        eventually(lambda: self.round() == list(expected), expected)

    def freeze(self):
        """Has it do rounds until bank_faults.c stops it."""

        def stopped():
            return os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOHANG)

        def stops_in_a_round():
            count = len(self.lines())
            self.process.stdin.write(b"\n")
            return isinstance(eventually(lambda: stopped() or self.lines()[count:]), tuple)

        eventually(stops_in_a_round, "the process to stop itself")
        return self

    def thaw(self):
        return self.after(lambda: self.process.send_signal(signal.SIGCONT))

    def stop(self):
        self.process.terminate()
        self.process.stdin.close()
        assert self.process.wait(PATIENCE_S) == 0


@pytest.fixture(scope="module")
def program(build_project):
    return build_project(HERE.parents[1] / "examples" / "bank") / "bank"


@pytest.fixture(scope="module")
def shim(installed, compiler, tmp_path_factory):
    path = tmp_path_factory.mktemp("shim") / "bank_faults.so"
    flags = ["-D_GNU_SOURCE", "-shared", "-fPIC", f"-I{installed}/include"]
    output_of(compiler[0], *flags, HERE / "bank_faults.c", "-o", path)
    return path


@pytest.fixture
def start(program, shim, tmp_path):
    started = []

    def start(addresses, role, fault=None):
        """With a `fault`, even an empty one, the process is stepped and its transfers are known."""
        environment = {**os.environ, "TIDELINE_CONNECT": addresses}
        if fault is not None:
            environment.update(LD_PRELOAD=str(shim), BANK_FAULT=fault)
        command = [program, *([] if fault is None else ["-s"]), role, tmp_path]
        started.append(Process(command, environment, tmp_path / f"{role}{len(started)}.log"))
        return started[-1]

    yield start
    for each in started:
        with each.process:
            each.process.kill()


@pytest.fixture
def step(start, node):
    return lambda role, fault="": start(node.address, role, fault)


def said(word, processes):
    return sorted(numbers for process in processes for numbers in process.said(word))


def known_transfers(count):
    return [100, 100 - count, 100, 100 + count, *OPENING[4:]]


def test_snapshots_are_exact_and_the_store_is_bounded_as_leaders_die(start, make_cluster, tmp_path):
    cluster = make_cluster(flags=()).start()
    writers = [start(cluster.connect_flag, "write") for _ in range(3)]
    readers = [start(cluster.connect_flag, "read") for _ in range(2)]
    collector = start(cluster.connect_flag, "collect")

    def await_snapshot_of_new_transfers():
        count = len(said("moved", writers)) + VERSIONS_MAX // 5
        ts = eventually(lambda: said("moved", writers)[count:], "transfers")[0][0]
        eventually(lambda: any(each[0] >= ts for each in said("snapshot", readers)), "a snapshot")

    await_snapshot_of_new_transfers()
    for kill in range(5):
        if kill == 2:
            start(cluster.connect_flag, "write", "frozen_write").freeze().process.kill()
        leader = cluster.leader()
        leader.kill()
        await_snapshot_of_new_transfers()
        leader.start()
    for process in writers + readers:
        process.stop()

    transfers = said("moved", writers)
    assert len(transfers) > VERSIONS_MAX  # and each made two versions
    assert max(left for _, left in collector.said("collected")) <= VERSIONS_MAX
    eventually(lambda: collector.said("collected")[-1][1] == len(OPENING), "one version for each")
    collector.stop()
    assert (tmp_path / "data.mdb").stat().st_size < 16 << 20

    balances = list(OPENING)
    for ts, *seen in said("snapshot", readers):
        while transfers and transfers[0][0] <= ts:
            _, payer, payee, amount = transfers.pop(0)
            balances[payer] -= amount
            balances[payee] += amount
        assert sum(seen) == TOTAL and min(seen) >= 0 and seen == balances, ts


def test_a_domain_that_exists_as_a_clock_is_used(step, node):
    with node.connect() as connection:
        connection.sql("CREATE TIME DOMAIN bank (TYPE TIMESTAMP(3))")
    step("write").round()
    assert step("read").round()[0] == "snapshot"


def test_a_write_below_a_later_one_is_refused(step):
    slow = step("write", "frozen_write").freeze()
    step("write").until("moved", 1, 3, 1)
    assert slow.thaw() == ["conflict"]
    step("read").until("snapshot", *known_transfers(1))


def test_a_reader_waits_for_a_stalled_writer_until_the_store_is_fenced(step, start, node):
    stalled = step("write", "frozen_write").freeze()
    reader = step("read", "frozen_read")
    assert reader.round() == ["failed"]
    start(node.address, "collect")
    reader.freeze()
    assert stalled.thaw() == ["fenced"]
    assert reader.thaw() in (["snapshot", *OPENING], ["discarded"])


def test_without_tracked_writes_the_sum_is_wrong(step):
    writer = step("write", "untracked frozen_write").freeze()
    reader = step("read", "trusting frozen_read").freeze()
    assert writer.thaw() == ["moved", 1, 3, 1]
    word, *balances = reader.thaw()
    assert (word, sum(balances)) == ("snapshot", TOTAL + 1)


def test_a_lost_hold_is_noticed_and_without_it_the_sum_is_wrong(step):
    careful = step("read", "frozen_read").freeze()
    careless = step("read", "trusting frozen_read").freeze()
    step("write").until("moved", 1, 3, 1)
    step("collect").until("collected", len(OPENING))
    assert careful.thaw() == ["discarded"]
    word, *balances = careless.thaw()
    assert (word, sum(balances)) == ("snapshot", TOTAL - 100)
    careful.until("snapshot", *known_transfers(1))


def test_writers_wait_for_the_collector_once_the_store_is_full(start, node):
    writer = start(node.address, "write")
    eventually(lambda: writer.said("full"), "the store to fill")
    fitting = (VERSIONS_MAX - len(OPENING)) // 2
    assert len(writer.said("moved")) == fitting
    start(node.address, "collect")
    eventually(lambda: len(writer.said("moved")) > fitting, "room")

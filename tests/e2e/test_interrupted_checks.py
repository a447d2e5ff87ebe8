"""A child process checks each file before its use. Only its own verdict counts as damage."""

import os
import pathlib
import signal
import subprocess

import pytest
from chronicle import await_row, rows
from cluster import eventually
from rpc import PATIENCE_S, RpcError

STOPS = [signal.SIGTERM, signal.SIGINT]


class Checks:
    """Holds up each check, through tests/preload/held_checks.c."""

    def __init__(self, build, folder):
        folder.mkdir()
        self.folder = folder
        self.environment = {
            "LD_PRELOAD": str(build / "held_checks.so"),
            "TIDELINE_HELD_CHECKS": str(folder),
        }

    def held(self):
        return [int(path.name) for path in self.folder.glob("[0-9]*")]

    def let_go(self, child):
        (self.folder / str(child)).unlink()

    def await_check_of(self, name):
        """Lets the checks of other files go, and returns the id of the process for this one."""

        def found():
            for child in self.held():
                if name in pathlib.Path(f"/proc/{child}/maps").read_text():
                    return child
                self.let_go(child)
            return None

        return eventually(found, f"the check of {name}")

    def kill(self, child):
        """As the kernel does when memory runs out."""
        os.kill(child, signal.SIGKILL)
        self.let_go(child)

    def let_go_until(self, condition):
        def met():
            for child in self.held():
                self.let_go(child)
            return condition()

        return eventually(met)


@pytest.fixture
def checks(build, tmp_path):
    return Checks(build, tmp_path / "checks")


@pytest.fixture
def launch(checks):
    """Starts a command in a process group of its own, as a shell or systemd does."""
    started = []

    def prepare(ignored):
        for number in STOPS:
            signal.signal(number, signal.SIG_DFL)
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)

    def start(*command, ignored=()):
        process = subprocess.Popen(
            command,
            env=os.environ | checks.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: prepare(ignored),
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        checks.let_go_until(lambda: process.poll() is not None)
        process.stdout.close()


@pytest.fixture
def used(make_cluster):
    """A stopped node with a row that only its history has, since a snapshot has cut the log."""
    (node,) = make_cluster(1, ("--snapshot-entries=4",)).start().nodes
    with node.connect() as client:
        client.sql("CREATE COLLECTION c (UPPER AUTO)", "CREATE HOLD old ON (c)", "DROP HOLD old")
        await_row(client, "holds", "outcome = 'dropped'")
    written = node.status()["applied_index"]
    eventually(lambda: node.status()["snapshot_index"] > written, "a snapshot")
    node.stop()
    # The next start applies this hold's row again at once, and so has the history checked.
    node.command.remove("--snapshot-entries=4")
    node.start()
    eventually(node.serves)
    with node.connect() as client:
        client.sql("CREATE HOLD new ON (c)")
    node.stop()
    return node


def outcome(checks, process):
    checks.let_go_until(lambda: process.poll() is not None)
    return process.returncode, process.communicate(timeout=PATIENCE_S)[0]


def has_old_row(node):
    try:
        with node.connect() as client:
            return len(rows(client, "holds", "name = 'old'")) == 1
    except RpcError:
        return False


def assert_whole(node):
    node.start()
    eventually(node.serves)
    assert has_old_row(node)
    assert os.listdir(node.data / "history") == ["history.mdb"]


def has_ended(child):
    try:
        return pathlib.Path(f"/proc/{child}/stat").read_text().rsplit(") ")[-1][0] in "ZX"
    except OSError:
        return True


@pytest.mark.parametrize("name", ["raft.mdb", "history.mdb"])
@pytest.mark.parametrize("stop", STOPS, ids=lambda number: number.name)
def test_a_signal_to_the_group_stops_the_node_cleanly(used, checks, launch, name, stop):
    (checks.folder / "no-second-port").touch()
    process = launch(*used.command, "--http=127.0.0.1:0")
    checks.await_check_of(name)
    os.killpg(process.pid, stop)
    (checks.folder / "no-second-port").unlink()
    status, said = outcome(checks, process)
    assert status == 0 and "damaged" not in said and "verdict" not in said, said
    assert_whole(used)


def test_a_node_does_not_wait_for_the_check_of_its_history_nor_leave_it(used, checks, launch):
    process = launch(*used.command)
    child = checks.await_check_of("history.mdb")
    process.terminate()
    assert process.wait(PATIENCE_S) == 0
    eventually(lambda: has_ended(child), "the end of the check")
    assert_whole(used)


def test_a_killed_check_of_the_history_is_repeated(used, checks, launch):
    process = launch(*used.command)
    checks.kill(checks.await_check_of("history.mdb"))
    checks.let_go(checks.await_check_of("history.mdb"))
    eventually(lambda: has_old_row(used))
    process.terminate()
    status, said = outcome(checks, process)
    assert status == 0 and "gave no verdict: Killed" in said and "damaged" not in said, said


@pytest.fixture(params=["serve", "recover"])
def opening(request, used, binary):
    """A command that opens the node's raft.mdb."""
    return used.command if request.param == "serve" else [binary, "recover", "--data", used.data]


def test_a_killed_check_of_the_log_is_no_verdict(used, checks, launch, opening):
    process = launch(*opening)
    checks.kill(checks.await_check_of("raft.mdb"))
    status, said = outcome(checks, process)
    assert status == 1 and "gave no verdict: Killed" in said and "damaged" not in said, said
    assert_whole(used)


def test_a_check_that_cannot_start_is_no_verdict(used, checks, launch, opening):
    (checks.folder / "no-fork").touch()
    status, said = outcome(checks, launch(*opening))
    assert status == 1 and "Resource temporarily" in said and "damaged" not in said, said
    assert_whole(used)


def test_the_verdict_arrives_where_sigchld_is_ignored(used, checks, launch, opening):
    with (used.data / "raft.mdb").open("r+b") as file:
        file.seek(2 * 4096)
        file.write(bytes(os.fstat(file.fileno()).st_size - 2 * 4096))
    status, said = outcome(checks, launch(*opening, ignored=[signal.SIGCHLD]))
    assert status == 1 and "its pages cannot be read" in said, said


@pytest.mark.parametrize("send", [os.killpg, os.kill])
@pytest.mark.parametrize("stop", STOPS, ids=lambda number: number.name)
def test_a_recovery_stops_with_its_check(used, checks, launch, binary, send, stop):
    process = launch(binary, "recover", "--data", used.data)
    child = checks.await_check_of("raft.mdb")
    send(process.pid, stop)
    eventually(lambda: has_ended(child), "the end of the check")
    assert outcome(checks, process) == (-stop, "")
    assert_whole(used)


@pytest.mark.parametrize("stop", STOPS, ids=lambda number: number.name)
def test_a_restore_that_is_writing_finishes(node, checks, launch, binary, make_cluster, stop):
    backup = node.data.parent / "backup"
    subprocess.run([binary, "backup", backup, "--connect", node.address], check=True, timeout=60)
    restored = make_cluster(1)
    data = restored.nodes[0].data
    process = launch(binary, "restore", backup, "--data", data)
    checks.await_check_of("raft.mdb")
    os.killpg(process.pid, stop)
    status, said = outcome(checks, process)
    assert status == -stop and "now holds a new cluster" in said, said
    assert not (data / "unfinished").exists()
    restored.start()


def test_a_damaged_history_is_set_aside_and_only_the_latest_is_kept(used):
    folder = used.data / "history"
    for size in 9000, 5000:
        damaged = (folder / "history.mdb").read_bytes()[:size]
        (folder / "history.mdb").write_bytes(damaged)
        used.start()
        eventually(used.serves)
        with used.connect() as client:
            client.sql(f"CREATE HOLD at{size} ON (c)")
            await_row(client, "holds", f"name = 'at{size}'")
        used.stop()
        assert sorted(os.listdir(folder)) == ["damaged.mdb", "history.mdb"]
        assert (folder / "damaged.mdb").read_bytes() == damaged
    assert f"kept as {folder}/damaged.mdb" in used.log()

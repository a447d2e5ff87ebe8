"""libtideline against three real nodes. The checks are in the C programs beside this file."""

import contextlib
import os
import select
import signal
import subprocess

from cluster import eventually

PATIENCE_S = 120


@contextlib.contextmanager
def running(build, name, cluster, *arguments):
    """At the end of the block its input is closed, and it must exit with success."""
    with subprocess.Popen(
        [build / "tests" / "library" / f"library_{name}", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env={**os.environ, "TIDELINE_CONNECT": cluster.connect_flag},
    ) as program:
        try:
            yield program
            printed, _ = program.communicate(timeout=PATIENCE_S)
            assert program.returncode == 0, printed.decode()
        finally:
            program.kill()


def await_new_work(program, line=b"\n"):
    program.stdin.write(line)
    assert select.select([program.stdout], [], [], PATIENCE_S)[0], "a worker is stuck"
    assert program.stdout.readline() == b"working\n"


def test_every_call(build, cluster):
    with running(build, "every_call", cluster) as program:
        assert program.wait(PATIENCE_S) == 0


def disturb(cluster, program, rounds):
    """Kills and pauses leaders, and then restarts every node. Work must go on after each."""
    await_new_work(program)
    for _ in range(rounds):
        leader = cluster.leader()
        leader.kill()
        await_new_work(program)
        leader.start()

        leader = cluster.leader()
        leader.pause()
        await_new_work(program)
        leader.resume()

    for node in cluster.nodes:
        node.kill()
    cluster.start()
    await_new_work(program)


def test_no_call_fails_while_leaders_are_killed_and_paused(build, cluster):
    with running(build, "under_faults", cluster) as program:
        disturb(cluster, program, rounds=2)


def test_a_session_is_resumed_unnoticed_with_all_its_state(build, cluster):
    with running(build, "session", cluster, "60000") as program:
        disturb(cluster, program, rounds=1)


def test_a_client_stopped_past_its_lease_loses_its_holds_and_keeps_the_rest(build, cluster):
    with running(build, "session", cluster, "3000") as program, cluster.connect() as observer:
        await_new_work(program)
        held_at = observer.since("acquired")
        program.send_signal(signal.SIGSTOP)
        eventually(lambda: observer.since("acquired") > held_at, "the lease to lapse")
        program.send_signal(signal.SIGCONT)
        await_new_work(program, b"lapsed\n")

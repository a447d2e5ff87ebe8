"""libtideline against three real nodes. The checks are in the C programs beside this file."""

import contextlib
import os
import select
import subprocess

PATIENCE_S = 120


@contextlib.contextmanager
def running(build, name, cluster):
    """At the end of the block its input is closed, and it must exit with success."""
    with subprocess.Popen(
        [build / "tests" / "library" / f"library_{name}"],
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


def await_new_work(program):
    program.stdin.write(b"\n")
    assert select.select([program.stdout], [], [], PATIENCE_S)[0], "a worker is stuck"
    assert program.stdout.readline() == b"working\n"


def test_every_call(build, cluster):
    with running(build, "every_call", cluster) as program:
        assert program.wait(PATIENCE_S) == 0


def test_no_call_fails_while_leaders_are_killed_and_paused(build, cluster):
    with running(build, "under_faults", cluster) as program:
        await_new_work(program)
        for _ in range(2):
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

import os
import select
import subprocess

from rpc import PATIENCE_S

NO_LEASE = -1


def output_of(*command, **variables):
    """Runs a command that must succeed, with these added to its environment."""
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **variables}, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Puppet:
    """puppet.c: a client that makes the calls that it is told to."""

    def __init__(self, process):
        self.process = process

    def __call__(self, order):
        self.process.stdin.write(order.encode() + b"\n")
        assert select.select([self.process.stdout], [], [], 2 * PATIENCE_S)[0], "it is stuck"
        answer = self.process.stdout.readline().decode().strip()
        return int(answer) if answer.isdigit() and order != "cluster" else answer

    def close(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE_S) == 0

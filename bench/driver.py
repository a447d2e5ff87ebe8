"""Runs `tideline bench`, which fails if a call is refused or a timestamp is out of order."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from processes import SLACK_S, Failed, output_of, running, wait_until

UNTIL_STOPPED_S = 1_000_000
FLOWING = re.compile(r" [1-9]\d* calls per second")

# The fields of `tideline bench --format json`.
Result = dict[str, float]


def require_none_lost(*results: Result) -> None:
    if lost := sum(result["lost"] for result in results):
        raise Failed(f"{lost} calls were lost with their connection or their leader")


def result_of(command: list[str], seconds: int) -> Result:
    result: Result = json.loads(output_of(command, seconds + SLACK_S))
    require_none_lost(result)
    return result


@dataclass(frozen=True)
class Load:
    op: str
    connections: int
    pipeline: int
    collections: Sequence[str] = ()
    timeline: str | None = None
    merge: bool = False
    counts: Sequence[int] = (1,)  # the `n` of its calls, in turn
    idle: bool = False  # in meanwhile(), its client gets a CPU only when no other program wants it

    def __str__(self) -> str:
        return f"`{self.op}` {self.connections} × {self.pipeline:,}"

    @property
    def count_list(self) -> str:
        return ",".join(map(str, self.counts))

    def command(self, program: Path, addresses: str, seconds: int) -> list[str]:
        command = [str(program), "bench", "--connect", addresses, "--format", "json"]
        command += ["--op", self.op, "--seconds", str(seconds)]
        command += ["--connections", str(self.connections), "--pipeline", str(self.pipeline)]
        if self.collections:
            command += ["--collections", ",".join(self.collections)]
        if self.count_list != "1":
            command += ["--counts", self.count_list]
        if self.timeline:
            command += ["--timeline", self.timeline]
        return [*command, "--merge"] if self.merge else command

    def run(self, program: Path, addresses: str, seconds: int) -> Result:
        return result_of(self.command(program, addresses, seconds), seconds)


@contextlib.contextmanager
def meanwhile(program: Path, addresses: str, *loads: Load) -> Iterator[list[Result]]:
    """Runs the loads from before the block until its end, and then fills the list.

    The caller judges the calls that were lost."""
    results: list[Result] = []
    with tempfile.TemporaryDirectory(prefix="tideline-load-") as folder:
        with contextlib.ExitStack() as stack:
            drivers = [
                stack.enter_context(
                    running(load.command(program, addresses, UNTIL_STOPPED_S), Path(folder, str(n)))
                )
                for n, load in enumerate(loads)
            ]
            wait_until(
                lambda: all(FLOWING.search(driver.log.read_text()) for driver in drivers),
                drivers,
                "the load to start",
            )
            idlers = [driver.process.pid for load, driver in zip(loads, drivers) if load.idle]
            for pid in idlers:
                os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
            yield results
            for pid in idlers:
                # So that it ends soon on a busy machine too. Not every user may raise a priority.
                with contextlib.suppress(PermissionError):
                    os.sched_setscheduler(pid, os.SCHED_OTHER, os.sched_param(0))
            for driver in drivers:
                driver.process.send_signal(signal.SIGINT)
            for load, driver in zip(loads, drivers):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    driver.process.wait(SLACK_S)
                said = driver.log.read_text().splitlines()
                if driver.process.returncode != 0:
                    raise Failed("\n".join([f"the load {load} failed:", *said[-20:]]))
                results.append(json.loads(said[-1]))

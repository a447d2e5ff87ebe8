"""The single servers that Tideline is compared with, and what drives them."""

import contextlib
import csv
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import processes
from nodes import await_leader
from processes import HOST, Failed, free_ports, output_of, running, succeeds, wait_until

CALIBRATION_ROUNDS = 200


@dataclass
class Redis:
    port: int
    rates: dict[tuple[int, int], float] = field(default_factory=dict)

    def cli(self, *arguments: str) -> list[str]:
        return ["redis-cli", "-h", HOST, "-p", str(self.port), *arguments]

    def increment(self, connections: int, pipeline: int, calls: int) -> float:
        output_of(self.cli("set", "counter", "0"))
        command = ["redis-benchmark", "-h", HOST, "-p", str(self.port), "--csv", "-n", str(calls)]
        command += ["-c", str(connections), "-P", str(pipeline), "incr", "counter"]
        (row,) = csv.DictReader(output_of(command, 10 * processes.SLACK_S).splitlines())
        if (counted := int(output_of(self.cli("get", "counter")))) < calls:
            raise Failed(f"Redis counted {counted} of {calls} calls")
        return float(row["rps"])

    def rate(self, connections: int, pipeline: int, seconds: int) -> float:
        """Of INCR. redis-benchmark runs for a number of calls, so the last rate sets that."""
        shape = connections, pipeline
        if shape not in self.rates:
            self.rates[shape] = self.increment(*shape, connections * pipeline * CALIBRATION_ROUNDS)
        self.rates[shape] = self.increment(*shape, int(self.rates[shape] * seconds))
        return self.rates[shape]


@contextlib.contextmanager
def redis_server() -> Iterator[Redis]:
    """With persistence off."""
    with free_ports(1) as (port,), tempfile.TemporaryDirectory(prefix="redis-bench-") as folder:
        command = ["redis-server", "--bind", HOST, "--port", str(port), "--dir", folder]
        command += ["--save", "", "--appendonly", "no"]
        with running(command, Path(folder) / "redis.log") as server:
            redis = Redis(port)
            wait_until(lambda: succeeds(redis.cli("ping")), [server])
            yield redis


@contextlib.contextmanager
def counting_server(tideline: Path) -> Iterator[str]:
    """The one that was built beside this program. Gives its address."""
    with free_ports(1) as (port,), tempfile.TemporaryDirectory(prefix="counting-") as folder:
        address = f"{HOST}:{port}"
        with running([str(tideline.with_name("counting-server")), address], Path(folder, "log")):
            yield await_leader([address])

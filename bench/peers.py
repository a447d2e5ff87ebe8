"""The single servers that Tideline is compared with, and what drives them."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from driver import Load, result_of
from nodes import await_leader
from processes import HOST, free_ports, running, succeeds, wait_until


@dataclass
class Redis:
    generator: Path
    address: str

    def rate(self, load: Load, seconds: int) -> float:
        """Of INCR or INCRBY, in place of the load's `next`."""
        shape = load.connections, load.pipeline, seconds, load.count_list
        return result_of([str(self.generator), self.address, *map(str, shape)], seconds)["rate"]


@contextlib.contextmanager
def redis_server(tideline: Path) -> Iterator[Redis]:
    """With persistence off, and the load generator that was built beside this program."""
    with free_ports(1) as (port,), tempfile.TemporaryDirectory(prefix="redis-bench-") as folder:
        command = ["redis-server", "--bind", HOST, "--port", str(port), "--dir", folder]
        command += ["--save", "", "--appendonly", "no"]
        with running(command, Path(folder) / "redis.log") as server:
            ping = ["redis-cli", "-h", HOST, "-p", str(port), "ping"]
            wait_until(lambda: succeeds(ping), [server])
            yield Redis(tideline.with_name("redis-load"), f"{HOST}:{port}")


@contextlib.contextmanager
def counting_server(tideline: Path) -> Iterator[str]:
    """The one that was built beside this program. Gives its address."""
    with free_ports(1) as (port,), tempfile.TemporaryDirectory(prefix="counting-") as folder:
        address = f"{HOST}:{port}"
        with running([str(tideline.with_name("counting-server")), address], Path(folder, "log")):
            yield await_leader([address])

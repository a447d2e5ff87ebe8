"""Throwaway Tideline clusters."""

import contextlib
import itertools
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from connection import Connection, Refused
from processes import HOST, SLACK_S, Failed, Server, free_ports, running, succeeds, wait_until

POLL_S = 0.005
CHUNK = 10_000
RETRIES = 20
DOMAIN = "bench_ns"
CREATE_DOMAIN = f"CREATE TIME DOMAIN {DOMAIN} (TYPE TIMESTAMP(9))"


def await_leader(addresses: list[str]) -> str:
    deadline = time.monotonic() + SLACK_S
    while time.monotonic() < deadline:
        for address in addresses:
            with contextlib.suppress(Refused, OSError), Connection(address) as connection:
                if connection.call("status")["role"] == "leader":
                    connection.call("ping")
                    return address
        time.sleep(POLL_S)
    raise Failed(f"no node came to lead within {SLACK_S} s")


@contextlib.contextmanager
def far_away(program: Path, addresses: list[str], delay_us: int) -> Iterator[list[str]]:
    """For each address, one that leads there with this delay each way."""
    with (
        free_ports(len(addresses)) as ports,
        tempfile.TemporaryDirectory(prefix="relay-") as folder,
    ):
        far = [f"{HOST}:{port}" for port in ports]
        routes = itertools.chain.from_iterable(zip(far, addresses))
        command = [str(program.with_name("delay-relay")), str(delay_us), *routes]
        with running(command, Path(folder, "log")):
            yield far


@dataclass
class Cluster:
    members: list[str]  # where each listens, and so is reached without delay
    nodes: list[Server]
    folders: list[Path]
    pg_ports: list[int]

    @property
    def addresses(self) -> str:
        return ",".join(self.members)

    def leader(self) -> str:
        return await_leader(self.members)

    def followers(self) -> list[str]:
        leader = self.leader()
        return [address for address in self.members if address != leader]

    def call(self, method: str, *params: Any) -> Any:
        with Connection(self.leader()) as connection:
            return connection.call(method, *params)

    def populate(self, statements: Iterable[str]) -> None:
        """Goes on through changes of leader, which a row counts against its goal. So each statement
        must bear repeating."""
        rest, retries = iter(statements), 0
        chunk = list(itertools.islice(rest, CHUNK))
        while chunk:
            try:
                with Connection(self.leader()) as owner:
                    owner.run_all(chunk)
                chunk = list(itertools.islice(rest, CHUNK))
            except Refused as error:
                retries += 1
                if error.code not in ("not_leader", "unavailable") or retries > RETRIES:
                    raise
                print("  the leader changed while the catalog was made", file=sys.stderr)

    def statuses(self, key: str) -> list[Any]:
        """What each node's `status` says under this key."""
        values = []
        for address in self.members:
            with Connection(address) as connection:
                values.append(connection.call("status")[key])
        return values

    def term(self) -> int:
        return int(max(self.statuses("term")))

    def settle(self) -> None:
        """Waits until every node has applied what the leader has by now."""
        index = self.call("status")["applied_index"]

        def level() -> bool:
            with contextlib.suppress(ConnectionRefusedError):
                return bool(min(self.statuses("applied_index")) >= index)
            return False

        wait_until(level, self.nodes, "the followers to catch up")


@contextlib.contextmanager
def tideline_cluster(
    program: Path,
    size: int = 3,
    pg: bool = False,
    history: Path | None = None,
    delay_us: int = 0,
    flags: Sequence[str] = (),
) -> Iterator[Cluster]:
    """A new cluster, once it has a leader. With `pg`, each node has a PostgreSQL port too, and
    with `history`, a copy of that folder as its own. The nodes are `delay_us` apart each way,
    and each is started with `flags`."""
    with contextlib.ExitStack() as stack:
        members = [f"{HOST}:{port}" for port in stack.enter_context(free_ports(size))]
        cluster = Cluster(members, [], [], stack.enter_context(free_ports(size if pg else 0)))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tideline-bench-")))
        peers = stack.enter_context(far_away(program, members, delay_us)) if delay_us else members
        for index, address in enumerate(members):
            data = folder / f"node{index}"
            command = [str(program), "serve", "--data", str(data), "--listen", address]
            command += ["--peers", ",".join(peers), "--advertise", peers[index], *flags]
            if pg:
                command += ["--pg", f"{HOST}:{cluster.pg_ports[index]}"]
            if history is not None:
                shutil.copytree(history, data / "history")
            cluster.folders.append(data)
            cluster.nodes.append(stack.enter_context(running(command, data.with_suffix(".log"))))
        probe = [str(program), "sql", "--connect", cluster.addresses, "-c", "SELECT ts()"]
        wait_until(lambda: succeeds(probe), cluster.nodes)
        yield cluster

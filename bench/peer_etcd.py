"""Three throwaway etcd nodes, and the gRPC client in etcd/ that drives them."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from processes import HOST, SLACK_S, Server, free_ports, output_of, running, succeeds, wait_until

SIZE = 3
BUILD_TIMEOUT_S = 600


@dataclass
class Etcd:
    client: str
    members: list[str]
    nodes: list[Server]

    def settle(self) -> None:
        """Waits until all nodes have one leader, and have applied the same."""
        wait_until(lambda: succeeds([self.client, "leader", *self.members]), self.nodes, "etcd")

    def leader(self) -> str:
        self.settle()
        return output_of([self.client, "leader", *self.members]).strip()

    def put(self, members: list[str]) -> int:
        """Tries until one succeeds, and gives its revision."""
        return int(output_of([self.client, "put", *members]))

    def load(self, connections: int, seconds: int) -> tuple[float, float]:
        """Puts a second at the leader, and the share of one CPU that the client took."""
        command = [self.client, "load", self.leader(), str(connections), str(seconds)]
        rate, cpu = output_of(command, seconds + SLACK_S).split()
        return float(rate), float(cpu)


@contextlib.contextmanager
def etcd_client() -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="etcd-client-") as folder:
        client = f"{folder}/client"
        build = ["go", "build", "-buildvcs=false", "-o", client, "."]
        output_of(["env", f"--chdir={Path(__file__).with_name('etcd')}", *build], BUILD_TIMEOUT_S)
        yield client


@contextlib.contextmanager
def etcd_cluster(client: str, *flags: str) -> Iterator[Etcd]:
    """With etcd's defaults but for these flags, so every put is synced to disk."""
    with contextlib.ExitStack() as stack:
        addresses = [f"{HOST}:{port}" for port in stack.enter_context(free_ports(2 * SIZE))]
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="etcd-bench-")))
        etcd = Etcd(client, addresses[:SIZE], [])
        peers = [f"http://{address}" for address in addresses[SIZE:]]
        founders = ",".join(f"node{index}={peer}" for index, peer in enumerate(peers))
        for index, (member, peer) in enumerate(zip(etcd.members, peers)):
            data = folder / f"node{index}"
            command = ["etcd", f"--name={data.name}", f"--data-dir={data}", *flags]
            command += [f"--{kind}-client-urls=http://{member}" for kind in ("listen", "advertise")]
            command += [f"--{kind}-peer-urls={peer}" for kind in ("listen", "initial-advertise")]
            command += [f"--initial-cluster={founders}"]
            etcd.nodes.append(stack.enter_context(running(command, data.with_suffix(".log"))))
        etcd.settle()
        yield etcd

"""Starts the servers that benchmarks need, on free loopback ports, and always stops them."""

import argparse
import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE_PROGRAM = ROOT / "build" / "release" / "tideline"
HOST = "127.0.0.1"
START_TIMEOUT_S = 30


def require(program: Path, packages: dict[str, str]) -> None:
    """Exits with a list of what is missing. `packages` names the package of each command."""
    missing = [
        f"{command} is missing: run `apt-get install {package}`"
        for command, package in packages.items()
        if shutil.which(command) is None
    ]
    if not program.is_file():
        missing.append(
            f"{program} is missing: run `cmake --preset release && cmake --build --preset release`"
        )
    if missing:
        sys.exit("\n".join(missing))


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


@contextlib.contextmanager
def free_ports(count: int) -> Iterator[list[int]]:
    """Keeps the ports for servers that set SO_REUSEADDR, until the block ends.

    Each has a socket that is bound and does not listen, so the kernel gives the port to no other
    bind to port 0 and to no outgoing connection."""
    with contextlib.ExitStack() as stack:
        reservations = [stack.enter_context(socket.socket()) for _ in range(count)]
        for reservation in reservations:
            reservation.bind((HOST, 0))
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        yield [reservation.getsockname()[1] for reservation in reservations]


def comparison_parser(description: str | None) -> argparse.ArgumentParser:
    """With the flags that every comparison with a peer takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=positive, default=5, help="of each (default: 5)")
    parser.add_argument("--seconds", type=positive, default=5, help="per run (default: 5)")
    parser.add_argument("--program", type=Path, default=RELEASE_PROGRAM, help="the tideline to run")
    return parser


def output_of(command: list[str], timeout_s: float) -> str:
    """Runs a command to its end, and exits with what it said if it fails."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout_s)
    except subprocess.TimeoutExpired:
        sys.exit(f"{' '.join(command)} did not finish within {timeout_s:.0f} s")
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    log: Path

    def resident_mib(self, peak: bool = False) -> float:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        fields = dict(line.split(":", 1) for line in lines)
        return int(fields["VmHWM" if peak else "VmRSS"].split()[0]) / 1024

    def cpu_s(self) -> float:
        """Of all its threads, in user and kernel mode."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        user, kernel = fields[11:13]
        return (int(user) + int(kernel)) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def running(command: list[str], log: Path) -> Iterator[Server]:
    with log.open("wb") as file:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    try:
        yield Server(process, log)
    finally:
        process.kill()
        process.wait()


def wait_until(ready: Callable[[], bool], servers: list[Server]) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while not ready():
        if time.monotonic() > deadline or any(s.process.poll() is not None for s in servers):
            logs = "".join(server.log.read_text(errors="replace") for server in servers)
            sys.exit(f"a server did not start:\n{logs}")
        time.sleep(0.1)


def succeeds(command: list[str]) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


@dataclass
class Cluster:
    addresses: str
    nodes: list[Server]
    pg_ports: list[int]


@contextlib.contextmanager
def tideline_cluster(program: Path, size: int = 3, pg: bool = False) -> Iterator[Cluster]:
    """A new cluster, once it has a leader. With `pg`, each node has a PostgreSQL port too."""
    with contextlib.ExitStack() as stack:
        addresses = [f"{HOST}:{port}" for port in stack.enter_context(free_ports(size))]
        peers = ",".join(addresses)
        pg_ports = stack.enter_context(free_ports(size if pg else 0))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tideline-bench-")))
        nodes = []
        for index, address in enumerate(addresses):
            data = str(folder / f"node{index}")
            command = [str(program), "serve", "--data", data, "--listen", address, "--peers", peers]
            if pg:
                command += ["--pg", f"{HOST}:{pg_ports[index]}"]
            nodes.append(stack.enter_context(running(command, folder / f"node{index}.log")))
        probe = [str(program), "sql", "--connect", peers, "-c", "SELECT ts()"]
        wait_until(lambda: succeeds(probe), nodes)
        yield Cluster(peers, nodes, pg_ports)


@contextlib.contextmanager
def redis_server() -> Iterator[int]:
    """Redis with persistence off. Gives its port."""
    with free_ports(1) as (port,), tempfile.TemporaryDirectory(prefix="redis-bench-") as folder:
        command = ["redis-server", "--bind", HOST, "--port", str(port), "--dir", folder]
        command += ["--save", "", "--appendonly", "no"]
        with running(command, Path(folder) / "redis.log") as server:
            probe = ["redis-cli", "-h", HOST, "-p", str(port), "ping"]
            wait_until(lambda: succeeds(probe), [server])
            yield port

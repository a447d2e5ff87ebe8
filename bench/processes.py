"""Starts the servers that benchmarks need, on free loopback ports, and always stops them."""

import argparse
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE_PROGRAM = ROOT / "build" / "release" / "tideline"
HOST = "127.0.0.1"
SLACK_S = 60
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Failed(SystemExit):
    """A program or a check failed. Uncaught, it exits with its message."""


def exit_on_signals() -> None:
    """Exits through the clean-up, which a second signal must not cut short."""

    def end(number: int, _: object) -> None:
        for ending in ENDINGS:
            signal.signal(ending, lambda *_: None)
        sys.exit(128 + number)

    for ending in ENDINGS:
        signal.signal(ending, end)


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


def output_of(command: list[str], timeout_s: float = SLACK_S) -> str:
    """Runs a command to its end, and fails with what it said if it does."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout_s)
    except subprocess.TimeoutExpired:
        raise Failed(f"{' '.join(command)} did not finish within {timeout_s:.0f} s") from None
    if done.returncode != 0:
        raise Failed(f"{' '.join(command)} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


@dataclass
class Server:
    command: list[str]
    log: Path
    process: subprocess.Popen[bytes] = field(init=False)

    def start(self) -> None:
        with self.log.open("ab") as file:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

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
    server = Server(command, log)
    server.start()
    try:
        yield server
    finally:
        server.kill()


def wait_until(
    ready: Callable[[], bool],
    servers: list[Server],
    what: str = "a server",
    timeout_s: float = SLACK_S,
) -> None:
    deadline = time.monotonic() + timeout_s
    while not ready():
        if time.monotonic() > deadline or any(s.process.poll() is not None for s in servers):
            logs = "".join(server.log.read_text(errors="replace") for server in servers)
            raise Failed(f"waited in vain for {what}:\n{logs}")
        time.sleep(0.1)


def succeeds(command: list[str]) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0

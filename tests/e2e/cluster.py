"""Real `tideline serve` processes on loopback."""

import os
import signal
import socket
import subprocess
import time

from rpc import PATIENCE_S, Connection, RpcError


def reserve_port():
    """A socket that keeps a port of loopback for a server until it is closed.

    It is bound and does not listen, so connections are refused, and the kernel gives the port to
    no other bind to port 0 and to no outgoing connection. A server that sets SO_REUSEADDR can
    listen there all the same, as often as it is started."""
    reservation = socket.socket()
    reservation.bind(("127.0.0.1", 0))
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return reservation


def address_of(bound):
    return "{}:{}".format(*bound.getsockname())


def eventually(check, what="the condition"):
    """Returns the first true result of `check`, which may fail to connect meanwhile."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        try:
            if result := check():
                return result
        except OSError:
            pass
        time.sleep(0.02)
    raise AssertionError(f"gave up waiting for {what}")


class Node:
    def __init__(self, binary, directory, address, flags, pg_address=None):
        self.address = address
        self.pg_address = pg_address
        self.data = directory / "data"
        self.log_path = directory / "log"
        self.command = [str(binary), "serve", "--data", str(self.data), "--listen", address, *flags]
        if pg_address is not None:
            self.command += ["--pg", pg_address]
        self.environment = {}
        self.tls = None  # the ssl.SSLContext of its clients
        self.process = None
        self.paused = False
        directory.mkdir()

    @property
    def running(self):
        return self.process is not None and not self.paused

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **self.environment},
            )

    def wait(self):
        status = self.process.wait(PATIENCE_S)
        self.process = None
        self.paused = False
        return status

    def kill(self):
        assert self.process.poll() is None, self.log()
        self.process.kill()
        self.wait()

    def stop(self):
        """Stops it cleanly, which is when the sanitizers report leaks."""
        eventually(lambda: self.process.poll() is not None or self.resume() or self.status())
        self.process.terminate()
        assert self.wait() == 0, self.log()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        self.paused = True

    def resume(self):
        self.process.send_signal(signal.SIGCONT)
        self.paused = False

    def log(self):
        return self.log_path.read_text()

    def connect(self):
        return Connection(self.address, tls=self.tls)

    def status(self):
        with self.connect() as connection:
            return connection.call("status")

    def serves(self, role=None):
        """Whether it has a leader that answers, and if `role` is given, has that role."""
        try:
            with self.connect() as connection:
                status = connection.call("status")
                # A node of 0.1.0 does not say, but answers the ping at once.
                if not status.get("serves", True) or role not in (None, status["role"]):
                    return False
                connection.call("ping")
                return role in (None, connection.call("status")["role"])
        except (RpcError, OSError):
            return False


class Cluster:
    def __init__(self, binary, directory, size=3, flags=(), pg=False):
        """With `pg`, each node also has a PostgreSQL port, at its `pg_address`."""
        self.reservations = [reserve_port() for _ in range(size)]
        self.addresses = sorted(map(address_of, self.reservations))
        self.connect_flag = ",".join(self.addresses)
        peers = ["--peers", self.connect_flag] if size > 1 else []
        self.nodes = [
            Node(
                binary,
                directory / f"node{i}",
                address,
                [*peers, *flags],
                self.reserve_address() if pg else None,
            )
            for i, address in enumerate(self.addresses)
        ]

    def reserve_address(self):
        """One more address, which is kept until the cluster stops."""
        self.reservations.append(reserve_port())
        return address_of(self.reservations[-1])

    def start(self):
        for node in self.nodes:
            if node.process is None:
                node.start()
        self.leader()
        return self

    def leader(self):
        return self.node("leader")

    def followers(self):
        leader = self.leader()
        return [node for node in self.nodes if node is not leader]

    def node(self, role):
        """The "leader", or a "follower" that serves."""
        return eventually(
            lambda: next((n for n in self.nodes if n.running and n.serves(role)), None), f"a {role}"
        )

    def connect(self):
        return self.leader().connect()

    def stop(self):
        try:
            for node in self.nodes:
                if node.process is not None:
                    node.stop()
        finally:
            for node in self.nodes:
                if node.process is not None:
                    node.process.kill()
                    node.wait()
            for reservation in self.reservations:
                reservation.close()

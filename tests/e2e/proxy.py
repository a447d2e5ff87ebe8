"""A real `tideline proxy` process on loopback."""

from cluster import Node, address_of, eventually, reserve_port


class Proxy(Node):
    """It is started, paused, killed and stopped as a node is, and has all three ports."""

    def __init__(self, binary, directory, connect, flags=()):
        self.reservations = [reserve_port() for _ in range(3)]
        address, pg_address, self.http_address = map(address_of, self.reservations)
        super().__init__(binary, directory, address, (), pg_address)
        ports = ["--listen", address, "--pg", pg_address, "--http", self.http_address]
        self.command = [str(binary), "proxy", "--connect", connect, *ports, *map(str, flags)]

    def start(self):
        """Returns once it listens."""
        super().start()
        eventually(lambda: self.process.poll() is not None or self.status(), "the proxy")
        assert self.process.poll() is None, self.log()
        return self

    def linked(self):
        """Returns once it has a link to the leader."""
        eventually(lambda: self.status()["serves"], "the proxy's link")
        return self

    def close(self):
        try:
            if self.process is not None:
                self.stop()
        finally:
            if self.process is not None:
                self.process.kill()
                self.wait()
            for reservation in self.reservations:
                reservation.close()

"""A client made of a stock MessagePack library and docs/protocol.md, with none of our code."""

import contextlib
import socket

import msgpack

PATIENCE_S = 30


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['message']}")
        self.code = error["code"]
        self.message = error["message"]
        self.details = error["details"]


class ClosedError(ConnectionError):
    """The server closed the connection in good order, with no reset."""


class Connection:
    def __init__(self, address, timeout=PATIENCE_S, tls=None):
        """`tls` is an ssl.SSLContext."""
        host, port = address.rsplit(":", 1)
        host = host.strip("[]")
        self.address = address
        self.socket = socket.create_connection((host, int(port)), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls is not None:
            self.socket = tls.wrap_socket(self.socket, server_hostname=host)
        self.unpacker = msgpack.Unpacker(
            strict_map_key=False, read_size=1 << 16, max_buffer_size=1 << 30
        )
        self.last_id = 0
        self.replies = {}
        self.notifications = []
        self.state = {}  # of a leased session

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def pack(self, method, *params):
        self.last_id += 1
        return msgpack.packb([0, self.last_id, method, params])

    def send(self, method, *params):
        """Sends a request and returns its id."""
        self.socket.sendall(self.pack(method, *params))
        return self.last_id

    def read_message(self):
        while (message := next(self.unpacker, None)) is None:
            data = self.socket.recv(1 << 16)
            if not data:
                raise ClosedError("closed by the server")
            self.unpacker.feed(data)
        if message[0] == 1:
            self.replies[message[1]] = message[2:]
        elif message[1] == "session":
            self.state.update(message[2][0])
            self.state = {key: value for key, value in self.state.items() if value is not None}
        else:
            self.notifications.append(message[1:])

    def read_until_closed(self):
        """A reset or a timeout is an error."""
        with contextlib.suppress(ClosedError):
            while True:
                self.read_message()

    def result(self, request):
        while request not in self.replies:
            self.read_message()
        error, result = self.replies.pop(request)
        if error is not None:
            raise RpcError(error)
        return result

    def call(self, method, *params):
        return self.result(self.send(method, *params))

    def notification(self):
        while not self.notifications:
            self.read_message()
        return self.notifications.pop(0)

    def is_waiting(self, request):
        """Whether a later request overtakes this one."""
        self.call("ping")
        return request not in self.replies

    def sql(self, *statements):
        """Runs the statements, and returns the rows of the last as dictionaries."""
        for statement in statements:
            result = self.call("sql", statement)
        return [dict(zip(result["columns"], row)) for row in result["rows"]]

    def domain_id(self, name):
        return self.sql(f"SHOW TIME DOMAINS LIKE '{name}'")[0]["id"]

    def since(self, collection):
        return self.call("frontiers", [collection])[0]["since"][1]

"""A one-node cluster whose timestamps the test dictates."""

import contextlib
import itertools
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from typing import Any

import msgpack  # type: ignore[import]

# Given a connection's number and how many timestamps it asks for, returns the first.
Oracle = Callable[[int, int], int]


def result_of(method: str, params: list[Any], address: str, take: Callable[[int], int]) -> Any:
    members = {"leader": address, "members": [address]}
    if method in ("ts", "next"):
        return [2, take(params[1] if method == "next" else 0)]
    return {
        "hello": {"version": 1, "session": 1, **members},
        "status": {"address": address, "role": "leader", "term": 1, **members},
        "sql": {"tag": "OK", "columns": [], "types": [], "rows": [], "notices": []},
    }.get(method)


@contextlib.contextmanager
def mock_leader(oracle: Oracle) -> Iterator[str]:
    """Gives its address."""
    lock = threading.Lock()
    numbers = itertools.count()

    class Handler(socketserver.BaseRequestHandler):
        def setup(self) -> None:
            self.number = next(numbers)
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def take(self, count: int) -> int:
            with lock:
                return oracle(self.number, count)

        def handle(self) -> None:
            with contextlib.suppress(ConnectionError), self.request.makefile("rb", 0) as stream:
                for _, request_id, method, params in msgpack.Unpacker(stream):
                    result = result_of(method, params, address, self.take)
                    self.request.sendall(msgpack.packb([1, request_id, None, result]))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        address = f"127.0.0.1:{server.server_address[1]}"
        thread = threading.Thread(target=server.serve_forever, args=(0.05,))
        thread.start()
        try:
            yield address
        finally:
            server.shutdown()
            thread.join()

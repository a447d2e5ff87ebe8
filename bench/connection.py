"""A pipelining RPC client, for benchmarks that must first fill a cluster."""

import itertools
import socket
from collections.abc import Iterable
from typing import Any

import msgpack  # type: ignore

BATCH = 1000
TIMEOUT_S = 60
REPLY = 1

Request = tuple[str, list[Any]]


class Refused(Exception):
    """The server answered with an error."""

    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(f"{error['code']}: {error['message']}")
        self.code = error["code"]


def result_of(reply: list[Any]) -> Any:
    _, _, error, result = reply
    if error is not None:
        raise Refused(error)
    return result


class Connection:
    def __init__(self, address: str) -> None:
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), TIMEOUT_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.unpacker = msgpack.Unpacker(strict_map_key=False)
        self.state: dict[int, bytes] = {}  # of a leased session

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def next_message(self) -> Any:
        while (message := next(self.unpacker, None)) is None:
            data = self.socket.recv(1 << 16)
            if not data:
                raise ConnectionError("the server closed the connection")
            self.unpacker.feed(data)
        return message

    def next_result(self) -> Any:
        while (message := self.next_message())[1] == "session":
            for key, item in message[2][0].items():
                if item is None:
                    self.state.pop(key, None)
                else:
                    self.state[key] = item
        return result_of(message)

    def count_rows(self) -> int:
        """Of the next reply, with those that were streamed ahead of it."""
        count = 0
        while (message := self.next_message())[0] != REPLY:
            _, _, (_, part) = message
            count += len(part["rows"])
        result = result_of(message)
        return count + len(result.get("rows", [result]) if isinstance(result, dict) else result)

    def send(self, method: str, *params: Any, number: int = 0) -> None:
        self.socket.sendall(msgpack.packb([0, number, method, params]))

    def call(self, method: str, *params: Any) -> Any:
        self.send(method, *params)
        return self.next_result()

    def call_all(self, requests: Iterable[Request]) -> None:
        """Every one must succeed."""
        packed = (msgpack.packb([0, number, *request]) for number, request in enumerate(requests))
        while batch := list(itertools.islice(packed, BATCH)):
            self.socket.sendall(b"".join(batch))
            for _ in batch:
                self.next_result()

    def run_all(self, statements: Iterable[str]) -> None:
        self.call_all(("sql", [statement]) for statement in statements)

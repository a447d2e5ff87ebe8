"""One connection to a node, which carries MessagePack-RPC."""

import asyncio
import os
import ssl
from collections.abc import Callable
from typing import Any, cast

import msgpack  # type: ignore

from . import _decode as decode
from ._errors import ProtocolError, Unreachable
from ._settings import split_address

MESSAGE_BYTES_MAX = 1 << 30
STATUS_ID = ord("\n")  # an HTTP server says nothing until it has a whole line
PORTS = {b"E": "a PostgreSQL", b"H": "an HTTP"}  # by the first byte of their answer
ITEMS_MAX = 1 << 24  # msgpack makes room for an array as soon as it has read the length


class Link(asyncio.Protocol):
    """It asks for the node's status by itself, until a session replaces the three callbacks."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.on_message: Callable[[Any], None] = self._on_status
        self.on_lost: Callable[[str], None] = lambda why: self._settle(Unreachable(why))
        self.on_room: Callable[[], None] = lambda: None
        self.has_room = True
        self.closed = False
        self.wrong_port = False
        self._heard = False
        self._pid = os.getpid()
        self._status: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._transport: asyncio.Transport | None = None
        self._packer = msgpack.Packer()
        self._unpacker = msgpack.Unpacker(
            strict_map_key=False,
            unicode_errors="replace",
            max_buffer_size=MESSAGE_BYTES_MAX,
            max_array_len=ITEMS_MAX,
            max_map_len=ITEMS_MAX,
        )

    async def dial(self, tls: ssl.SSLContext | None) -> None:
        host, port = split_address(self.address)
        await asyncio.get_running_loop().create_connection(
            lambda: self, host, port, ssl=tls, happy_eyeballs_delay=0.2
        )

    async def status(self) -> decode.Status:
        self.write(self.pack(STATUS_ID, "status", []))
        answer = await self._status
        if isinstance(answer, Exception):
            raise answer
        return decode.status(answer)

    def pack(self, request_id: int, method: str, params: list[Any]) -> bytes:
        return cast(bytes, self._packer.pack((0, request_id, method, params)))

    def write(self, data: bytes) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(data)

    def close(self) -> None:
        self.closed = True
        # A forked child shares the parent's socket and its epoll set, and must leave both alone.
        if self._transport and os.getpid() == self._pid:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if not self._heard and (port := PORTS.get(data[:1])):
            self.wrong_port = True
            self._lose(f"it seems to be {port} port: give the node's --listen address")
            return
        self._heard = True
        try:
            self._unpacker.feed(data)
            messages = list(self._unpacker)
        except (ValueError, TypeError, RecursionError, msgpack.UnpackException):
            self._lose("it does not speak Tideline's protocol")
            return
        try:
            for message in messages:
                if not self.closed:
                    self.on_message(message)
        except ProtocolError as error:
            self._lose(str(error))

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self._lose(str(exc or "") or "it closed the connection")

    def pause_writing(self) -> None:
        self.has_room = False

    def resume_writing(self) -> None:
        self.has_room = True
        self.on_room()

    def _lose(self, why: str) -> None:
        if not self.closed:
            self.close()
            self.on_lost(why)

    def _on_status(self, message: Any) -> None:
        match message:
            case [1, int(), error, result] if message[1] in (0, STATUS_ID):
                self._settle(result if error is None else decode.error(error))
            case [2, str(), list()]:
                pass
            case _:
                raise decode.nonsense("a reply", message)

    def _settle(self, answer: object) -> None:
        if not self._status.done():
            self._status.set_result(answer)

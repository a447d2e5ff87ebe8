"""A TCP relay on loopback. It stands in for a port forward, a balancer or a long way."""

import contextlib
import itertools
import socket
import socketserver
import threading
import time


class Relay(socketserver.ThreadingTCPServer):
    """Takes each connection to the next of `targets` that accepts it. As a context manager, it
    serves until the end of the block."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, *targets, delay_s=0.0):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.address = "{}:{}".format(*self.server_address)
        self.targets = targets
        self.turns = itertools.count()
        self.delay_s = delay_s  # of what the client sends
        self.sessions = []  # the target of each connection that has said `hello`

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        first = next(self.turns) % len(self.targets)
        for target in self.targets[first:] + self.targets[:first]:
            host, port = target.rsplit(":", 1)
            with contextlib.suppress(OSError), socket.create_connection((host, port)) as server:
                back = threading.Thread(target=copy, args=(server, client), daemon=True)
                back.start()
                copy(client, server, lambda data: self.on_request(target, data))
                back.join()
                return

    def on_request(self, target, data):
        if b"\xa5hello" in data:
            self.sessions.append(target)
        time.sleep(self.delay_s)


def copy(source, sink, inspect=lambda data: None):
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            inspect(data)
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)

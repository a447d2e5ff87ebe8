"""The network between clients and one node, which a case can break."""

import contextlib
import socket
import socketserver
import threading


class Wire(socketserver.ThreadingTCPServer):
    """Relays each connection to `target`. As a context manager, it serves until the block ends."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.address = "{}:{}".format(*self.server_address)
        self.target = target
        self.lock = threading.Lock()
        self.sockets = set()
        self.deaf = set()  # the clients' sockets whose replies are dropped
        self.is_down = False
        self.sent = bytearray()  # by all clients

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.down()
        self.server_close()

    def drop_replies(self):
        """Requests still arrive, but the client hears nothing until the next `cut` or `down`."""
        self.deaf = self.sockets

    def cut(self):
        with self.lock:
            broken, self.sockets = self.sockets, set()
        for each in broken:
            hang_up(each)

    def down(self):
        self.is_down = True
        self.cut()

    def up(self):
        self.is_down = False

    def finish_request(self, client, _):
        with self.lock:
            if self.is_down:
                return
            self.sockets.add(client)
        host, port = self.target.rsplit(":", 1)
        with contextlib.suppress(OSError), socket.create_connection((host, port)) as server:
            back = threading.Thread(target=self.carry_replies, args=(server, client), daemon=True)
            back.start()
            for data in chunks(client):
                self.sent += data
                server.sendall(data)
            hang_up(server)
            back.join()

    def carry_replies(self, server, client):
        with contextlib.suppress(OSError):
            for data in chunks(server):
                if client not in self.deaf:
                    client.sendall(data)
        hang_up(client)


def chunks(source):
    with contextlib.suppress(OSError):
        source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            yield data


def hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)

"""A client of the PostgreSQL port that hides no message."""

import socket
import struct
from collections import namedtuple

from cluster import eventually
from rpc import PATIENCE_S

BOOL, NAME, INT8, INT2, INT4, TEXT = 16, 19, 20, 21, 23, 25
FLOAT8, UNKNOWN, BPCHAR, VARCHAR = 701, 705, 1042, 1043
DATE, TIMESTAMP, TIMESTAMPTZ, INTERVAL, NUMERIC, LSN = 1082, 1114, 1184, 1186, 1700, 3220
VERSION_3_0, CANCEL_REQUEST, SSL_REQUEST, GSS_REQUEST = 0x30000, 80877102, 80877103, 80877104

Column = namedtuple("Column", "name type format")


def text(*strings):
    return b"".join((s if isinstance(s, bytes) else s.encode()) + b"\0" for s in strings)


def counted(code, numbers):
    return struct.pack(f"!H{len(numbers)}{code}", len(numbers), *numbers)


def message(kind, body=b""):
    return kind.encode() + struct.pack("!I", len(body) + 4) + body


def first_message(code, body=b""):
    return message("", struct.pack("!I", code) + body)


def startup(version=VERSION_3_0, **parameters):
    pairs = {"user": "tester", **parameters}.items()
    return first_message(version, b"".join(text(*pair) for pair in pairs) + b"\0")


def query(statements):
    return message("Q", text(statements))


def parse(statement, name="", types=()):
    return message("P", text(name, statement) + counted("I", types))


def bind(*values, portal="", name="", formats=None, results=()):
    """Unless `formats` says otherwise, bytes go in binary and the rest as text."""
    if formats is None:
        formats = [isinstance(value, bytes) for value in values]
    body = text(portal, name) + counted("H", formats) + struct.pack("!H", len(values))
    for value in values:
        data = value if isinstance(value, bytes) else str(value).encode()
        body += struct.pack("!i", -1) if value is None else struct.pack("!i", len(data)) + data
    return message("B", body + counted("H", results))


def describe(kind, name=""):
    return message("D", kind.encode() + text(name))


def execute(portal="", limit=0):
    return message("E", text(portal) + struct.pack("!i", limit))


def close(kind, name=""):
    return message("C", kind.encode() + text(name))


SYNC, FLUSH, TERMINATE = message("S"), message("H"), message("X")


def decode_columns(body):
    columns, rest = [], body[2:]
    while rest:
        name, rest = rest.split(b"\0", 1)
        columns.append(Column(name.decode(), *struct.unpack_from("!6xI6xH", rest)))
        rest = rest[18:]
    assert len(columns) == int.from_bytes(body[:2], "big")
    return columns


def decode_row(body):
    cells, rest = [], body[2:]
    while rest:
        (size,), rest = struct.unpack_from("!i", rest), rest[4:]
        cells.append(rest[:size] if size >= 0 else None)
        rest = rest[size:] if size >= 0 else rest
    assert len(cells) == int.from_bytes(body[:2], "big")
    return cells


def decode_report(body):
    return {field[0]: field[1:] for field in body.decode().split("\0") if field}


DECODERS = {
    "T": decode_columns,
    "D": decode_row,
    "E": decode_report,
    "N": decode_report,
    "C": lambda body: body[:-1].decode(),
    "Z": bytes.decode,
    "S": lambda body: tuple(body[:-1].decode().split("\0")),
    "t": lambda body: list(struct.unpack(f"!2x{len(body) // 4}I", body)),
}


class Answer(list):
    """Messages, each as its type and its decoded body."""

    @property
    def kinds(self):
        return "".join(kind for kind, _ in self)

    def all(self, wanted):
        return [body for kind, body in self if kind == wanted]

    def one(self, wanted):
        assert self.kinds.count(wanted) == 1, self
        return self.all(wanted)[0]

    @property
    def sqlstate(self):
        return self.one("E")["C"]

    @property
    def rows(self):
        """As text, of statements that must have succeeded."""
        assert "E" not in self.kinds, self
        return [[cell if cell is None else cell.decode() for cell in row] for row in self.all("D")]

    @property
    def value(self):
        (row,) = self.rows
        return row[0]

    @property
    def fatal(self):
        """The SQLSTATE of the last message, which must be FATAL."""
        assert self[-1][0] == "E" and self[-1][1]["S"] == "FATAL", self
        return self[-1][1]["C"]


class Client:
    def __init__(self, address):
        self.address = address
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)), PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")
        self.settings = {}
        self.key = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.stream.close()
        self.socket.close()

    def send(self, *messages):
        self.socket.sendall(b"".join(messages))

    def read(self, until="Z"):
        """Up to a message of one of these types, or the end of the connection."""
        answer = Answer()
        while head := self.stream.read(5):
            kind, body = chr(head[0]), self.stream.read(int.from_bytes(head[1:], "big") - 4)
            answer.append((kind, DECODERS.get(kind, bytes)(body)))
            if kind == "S":
                self.settings.update([answer[-1][1]])
            elif kind == "K":
                self.key = body
            if kind in until:
                break
        return answer

    def ask(self, *messages, until="Z"):
        self.send(*messages)
        return self.read(until)

    def last_words(self, *messages):
        return self.ask(*messages, until="")

    def query(self, statements):
        return self.ask(query(statements))

    def sql(self, statements):
        return self.query(statements).rows

    def run(self, statement, *values, types=(), **options):
        return self.ask(parse(statement, types=types), bind(*values, **options), execute(), SYNC)

    def waiting(self):
        """How many statements wait, in all sessions."""
        answer = self.query("SHOW SESSIONS")
        at = [column.name for column in answer.one("T")].index("waiting")
        return sum(int(row[at]) for row in answer.rows)

    def cancel(self, key=None, through=None):
        with Client(through or self.address) as other:
            assert other.last_words(first_message(CANCEL_REQUEST, key or self.key)) == []


def transfer(cluster, successor):
    """Returns once `successor` leads."""
    if cluster.leader() is not successor:
        with cluster.connect() as connection:
            connection.sql(f"ALTER CLUSTER TRANSFER LEADER TO '{successor.address}'")
        eventually(lambda: successor.serves("leader"), "the transfer")

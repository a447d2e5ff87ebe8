"""A client's host that vanishes without a reset. Each host is a network namespace of the test's."""

import contextlib
import re
import socket
import subprocess
import sys
import time
from unittest import mock

import pytest
from cluster import Node, eventually
from rpc import Connection

SERVER = "192.0.2.1:6880"
TCP_RTO_MAX_MS = 44
SEND_A_SOCKET = """
import socket
made = socket.socket()
socket.send_fds(socket.socket(fileno=0), [b"."], [made.fileno()])
"""


class Host(contextlib.AbstractContextManager):
    """It needs no root, and has no route to anywhere else."""

    def __init__(self, beside=None):
        unshare = [*beside.enter, "unshare"] if beside else ["unshare", "--map-root-user"]
        self.process = subprocess.Popen(
            [*unshare, "--net", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.process.stdout.readline(), "cannot make a network namespace"
        self.enter = f"nsenter -t {self.process.pid} --preserve-credentials --user --net".split()
        self.ip("link set lo up")

    def __exit__(self, *_):
        self.process.communicate()

    def ip(self, *commands):
        script = "\n".join(commands)
        subprocess.run([*self.enter, "ip", "-batch", "-"], input=script, text=True, check=True)

    def dial(self, address, timeout):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = [*self.enter, sys.executable, "-c", SEND_A_SOCKET]
            subprocess.run(command, stdin=theirs, check=True)
            made = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
        made.settimeout(timeout)
        made.connect(address)
        return made

    def connect(self):
        with mock.patch("socket.create_connection", self.dial):
            return Connection(SERVER)


@pytest.fixture
def hosts(binary, tmp_path):
    """One with a running node, and one that a cable joins to it."""
    with Host() as near, Host(near) as far:
        near.ip(
            f"link add eth0 type veth peer name eth0 netns {far.process.pid}",
            "address add 192.0.2.1/24 dev eth0",
            "link set eth0 up",
        )
        far.ip("address add 192.0.2.2/24 dev eth0", "link set eth0 up")
        node = Node(binary, tmp_path / "node", SERVER, ["--insecure"])
        node.command[:0] = near.enter
        node.connect = near.connect
        node.start()
        try:
            eventually(node.serves)
            yield near, far
        finally:
            node.stop()


def probes_stay_frequent():
    """Before Linux 6.15, those of a closed window come to be two minutes apart."""
    with socket.socket() as probe, contextlib.suppress(OSError):
        return probe.getsockopt(socket.IPPROTO_TCP, TCP_RTO_MAX_MS) > 0
    return False


def test_a_dead_host_is_noticed_and_a_client_that_does_not_read_is_kept(hosts):
    near, far = hosts
    with near.connect() as observer, contextlib.ExitStack() as stack:
        observer.sql(*(f"CREATE COLLECTION s.{i:x>250}" for i in range(200)))
        observer.sql("CREATE COLLECTION a")
        clients = {}
        for name in "idle", "watching", "deaf", "live idle", "live deaf":
            client = stack.enter_context((near if "live" in name else far).connect())
            client.call("hello", {"application": name})
            clients[name] = client
        clients["watching"].call("watch", ["a"])
        unread = [clients["live deaf"].send("frontiers", ["s.*"]) for _ in range(200)]
        for _ in unread:
            clients["deaf"].send("frontiers", ["s.*"])
        for _ in unread:  # each is a turn for the other connections too
            observer.call("ping")

        def connected():
            return {row["application"] for row in observer.sql("SHOW SESSIONS")} & set(clients)

        assert connected() == set(clients)
        far.ip("address flush dev eth0")
        vanished = time.monotonic()
        observer.call("advance", [["a", observer.call("ts", None)]])
        time.sleep(20)
        assert connected() == set(clients)
        dead = {"idle", "watching", "deaf"} if probes_stay_frequent() else {"idle", "watching"}
        eventually(lambda: not connected() & dead, "the sessions of the dead host to end")
        time.sleep(max(0, vanished + 45 - time.monotonic()))
        clients["live idle"].call("ping")
        for request in unread:
            assert len(clients["live deaf"].result(request)) == 200


def test_both_ends_of_a_connection_between_peers_have_keepalive(cluster):
    port = cluster.leader().address.split(":")[1]
    for end in "sport", "dport":
        command = ["ss", "-Htno", "state", "established", f"{end} = :{port}"]
        eventually(lambda: re.search(rb"keepalive,\d+sec", subprocess.check_output(command)))

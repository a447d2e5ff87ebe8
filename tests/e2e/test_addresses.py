"""Host names and IPv6. tests/shim/names.c stands in for the name service."""

import re
import socket

import pytest
import web
from certificates import Authority
from cluster import Node, eventually
from rpc import Connection
from test_tls import run


class Names:
    def __init__(self, build, directory):
        # Otherwise the look-ups would reach the real name service.
        assert " T getaddrinfo" in run("nm", "--dynamic", build / "names.so")[1]
        directory.mkdir()
        self.directory = directory
        self.environment = {
            "LD_PRELOAD": str(build / "names.so"),
            "TIDELINE_TEST_NAMES": str(directory),
        }

    def set(self, name, answer):
        (self.directory / "next").write_text(answer)
        (self.directory / "next").replace(self.directory / name)

    def asked(self, name):
        path = self.directory / f"{name}.asked"
        return path.stat().st_size if path.exists() else 0


@pytest.fixture
def names(build, tmp_path):
    return Names(build, tmp_path / "names")


@pytest.fixture
def ask(binary, names):
    def run_statement(address, *flags):
        command = [binary, "sql", "--connect", address, "-c", "SELECT ts()", *flags]
        return run(*command, **names.environment)

    return run_statement


def port_of(node):
    return node.address.rsplit(":", 1)[1]


def listen_on(node, host):
    node.address = f"{host}:{port_of(node)}"
    node.command[node.command.index("--listen") + 1] = node.address


def rename(cluster, names):
    """The members become n0.test, n1.test, ..., and listen where they did."""
    addresses = [f"n{i}.test:{port_of(node)}" for i, node in enumerate(cluster.nodes)]
    for i, node in enumerate(cluster.nodes):
        names.set(f"n{i}.test", "127.0.0.1")
        node.command[node.command.index("--peers") + 1] = ",".join(addresses)
        node.command += ["--advertise", addresses[i]]
        node.environment = names.environment
    return addresses


def test_ipv6_under_tls(make_cluster, ask, tmp_path):
    authority = Authority(tmp_path / "authority")
    cluster = authority.secure(make_cluster(2), hosts="IP:::1", unit=None)
    for node in cluster.nodes:
        listen_on(node, "[::1]")
        peers = node.command.index("--peers") + 1
        node.command[peers] = node.command[peers].replace("127.0.0.1", "[::1]")
    follower = cluster.start().followers()[0]
    assert ask(follower.address, "--tls-ca", authority.ca)[0] == 0


def test_names_under_tls(make_cluster, names, ask, tmp_path):
    authority = Authority(tmp_path / "authority")
    cluster = make_cluster(2)
    addresses = rename(cluster, names)
    for i, node in enumerate(cluster.nodes):
        node.command += authority.flags(f"n{i}", hosts=f"DNS:n{i}.test", unit=None)
        node.tls = authority.client()
        node.tls.check_hostname = False
    cluster.start()
    assert all(ask(address, "--tls-ca", authority.ca)[0] == 0 for address in addresses)


@pytest.mark.parametrize("shim", [None, "taken_ports.so"])
def test_a_node_listens_on_every_address_of_its_name(binary, build, names, tmp_path, shim):
    if shim:
        names.environment["LD_PRELOAD"] += f" {build / shim}"
    names.set("both.test", "::1 127.0.0.1 127.0.0.1")
    node = Node(binary, tmp_path / "node", "both.test:0", ["--http", "both.test:0"])
    node.environment = names.environment
    node.start()
    try:
        port = eventually(lambda: re.search(r"[^/]both.test:(\d{4,})", node.log()))[1]
        http_port = eventually(lambda: re.search(r"http://both.test:(\d+)/", node.log()))[1]
        for host in ("[::1]", "127.0.0.1"):
            with Connection(f"{host}:{port}") as connection:
                assert connection.call("status")["address"] == f"both.test:{port}"
            node.http_address = f"{host}:{http_port}"
            assert web.get(node, "/metrics").status == 200
    finally:
        node.kill()


@pytest.mark.parametrize("flag", ["--listen", "--pg", "--http"])
def test_a_port_in_use_names_its_flag(node, binary, tmp_path, flag):
    ports = {"--listen": "127.0.0.1:0", flag: node.address}
    status, output = run(binary, "serve", "--data", tmp_path / "other", *sum(ports.items(), ()))
    assert status == 1 and f"already in use; choose another with {flag}" in output


def test_a_client_passes_addresses_that_refuse_or_hang(node, names, ask):
    port = int(port_of(node))
    with socket.create_server(("127.0.0.3", port), backlog=0), socket.socket() as filler:
        filler.connect(("127.0.0.3", port))
        names.set("many.test", "127.0.0.2 127.0.0.3 127.0.0.1")
        assert ask(f"many.test:{port}")[0] == 0


def test_peers_follow_a_name_that_moves(make_cluster, names):
    cluster = make_cluster(2)
    rename(cluster, names)
    mover = cluster.start().nodes[1]
    mover.kill()
    listen_on(mover, "127.0.0.2")
    names.set("n1.test", "127.0.0.2")
    with cluster.start().connect() as connection:
        connection.sql("CREATE COLLECTION needs_both")


def test_a_hung_look_up_holds_no_node_up(make_cluster, names):
    cluster = make_cluster()
    rename(cluster, names)
    cluster.start().nodes[2].kill()
    names.set("n2.test", "wait")
    asked = names.asked("n2.test")
    eventually(lambda: names.asked("n2.test") > asked, "a look-up")
    with cluster.connect() as connection:
        connection.sql("CREATE COLLECTION meanwhile")
    cluster.nodes[2].start()
    eventually(lambda: cluster.nodes[2].status()["leader"], "the last known address to be used")
    # Each of the other two asks once for its peer, and once for its link if that peer led.
    assert names.asked("n2.test") <= asked + 4


def test_a_hung_look_up_holds_no_client_up(node, names, ask, binary):
    names.set("hung.test", "wait")
    assert ask(f"hung.test:1,{node.address}")[0] == 0
    assert names.asked("hung.test") == 1
    status, output = run(binary, "status", "--connect", "hung.test:1", **names.environment)
    assert status != 0 and "the look-up of hung.test:1 did not end" in output


def test_an_unknown_name_is_named(make_cluster, names, binary):
    cluster = make_cluster(2)
    absent = rename(cluster, names)[1]
    names.set("n1.test", "")
    cluster.nodes[0].start()
    words = f"{absent}: cannot resolve its name"
    eventually(lambda: words in cluster.nodes[0].log(), words)
    assert words in run(binary, "status", "--connect", absent, **names.environment)[1]


@pytest.mark.parametrize("address", ["[::1]", "::1", "[::1:80", "[]:80", "a b:80", "a:65536"])
def test_a_malformed_address(ask, address):
    status, output = ask(address)
    assert status != 0 and "is not an address" in output

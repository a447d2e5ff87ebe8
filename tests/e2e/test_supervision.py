"""What a node and a proxy tell whoever supervises them: systemd, or a scheduler's probes."""

import contextlib
import socket
import uuid

import pytest
import web
from rpc import PATIENCE_S


@pytest.fixture(params=["node", "proxy"])
def lonely(request, make_cluster, make_proxy):
    """A node or a proxy that is not yet started, and will find no leader."""
    cluster = make_cluster()
    if request.param == "proxy":
        return make_proxy(cluster.connect_flag)
    node = cluster.nodes[0]
    node.http_address = cluster.reserve_address()
    node.command += ["--http", node.http_address]
    return node


@contextlib.contextmanager
def manager(process, address):
    """Stands where systemd would."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("\0" + address[1:] if address.startswith("@") else address)
        listener.settimeout(PATIENCE_S)
        process.environment["NOTIFY_SOCKET"] = address
        yield listener


@pytest.mark.parametrize("abstract", [False, True])
def test_it_is_ready_and_live_without_a_leader_or_a_login(lonely, abstract, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manager")
    (folder / "password").write_text("a long password")
    login = ["--admin-password-file"]
    if "proxy" in lonely.command:
        login = ["--user", "app", "--password-file"]
    lonely.command += [*login, folder / "password"]
    with manager(lonely, f"@{uuid.uuid4()}" if abstract else f"{folder}/socket") as listener:
        lonely.start()
        assert "READY=1" in listener.recv(4096).decode().split("\n")
        statuses = [web.get(lonely, path).status for path in ("/live", "/health", "/metrics")]
        assert statuses == [200, 503, 401]
        lonely.stop()
        assert listener.recv(4096) == b"STOPPING=1"


def test_a_node_that_cannot_start_is_never_ready(make_cluster):
    (node,) = make_cluster(1).nodes
    node.data.write_text("no directory")
    with manager(node, f"@{uuid.uuid4()}") as listener:
        node.start()
        assert node.wait() == 1
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.recv(4096)


@pytest.mark.parametrize("address", ["{}/missing", "{}/" + "long" * 40, "relative"])
def test_a_manager_that_cannot_be_told_is_only_logged(make_cluster, tmp_path, address):
    cluster = make_cluster(1)
    cluster.nodes[0].environment["NOTIFY_SOCKET"] = address.format(tmp_path)
    assert "NOTIFY_SOCKET" in cluster.start().leader().log()

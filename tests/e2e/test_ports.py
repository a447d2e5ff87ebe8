"""Tests run side by side, so a node's port must stay its own while the node is down."""

import errno
import socket

import pytest


def assert_kept(node):
    host, port = node.address.split(":")
    with socket.socket() as other, pytest.raises(OSError) as refusal:
        other.bind((host, int(port)))
    assert refusal.value.errno == errno.EADDRINUSE
    with pytest.raises(ConnectionRefusedError):
        node.connect()
    # Each is one of about 14,000 ports, drawn at random.
    for _ in range(50_000):
        with socket.socket() as other:
            other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            other.bind((host, 0))
            assert other.getsockname()[1] != int(port)


def test_a_port_is_kept_before_the_start_and_between_starts(make_cluster):
    cluster = make_cluster(1)
    (node,) = cluster.nodes
    for _ in range(2):
        assert_kept(node)
        cluster.start()
        node.kill()

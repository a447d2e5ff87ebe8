"""Clusters under caps on memory and CPU time, for tests of size."""

import contextlib

from cluster import Cluster, eventually

MIB = 1 << 20
CPU_S = 300
# A loaded machine must not depose a leader.
STEADY = ("--election-timeout-ms", "1000")


@contextlib.contextmanager
def capped(binary, directory, size=3, flags=(), megabytes=512):
    """Gives a cluster that is started, and may not have a leader yet."""
    cluster = Cluster(binary, directory, size, [*STEADY, *flags], pg=True)
    limits = [f"--data={megabytes * MIB}", f"--cpu={CPU_S}", "--core=0"]
    try:
        for node in cluster.nodes:
            node.command = ["prlimit", *limits, *node.command]
            node.start()
        yield cluster
    finally:
        cluster.stop()


@contextlib.contextmanager
def no_election(cluster):
    def terms():
        return {node.status()["term"] for node in cluster.nodes}

    before = eventually(lambda: len(found := terms()) == 1 and found, "every node to have one term")
    yield
    assert terms() == before


def overtaken(client, *call):
    """Returns the result of a call, having seen a request behind it answered first."""
    client.socket.sendall(client.pack(*call) + client.pack("ping"))
    ping = client.last_id
    client.result(ping)
    assert ping - 1 not in client.replies
    return client.result(ping - 1)

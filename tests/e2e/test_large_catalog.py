"""Real nodes with a catalog whose snapshot is written in pieces, and which is loaded in steps."""

import subprocess

import pytest

from cluster import eventually
from rpc import PATIENCE_S
from web import run_all

COLLECTIONS = 20000
FLAGS = ("--election-timeout-ms", "2000", "--snapshot-entries", "8")
SCHEMA = "a_schema_whose_name_makes_the_state_several_parts_long"


@pytest.fixture
def binary(release_binary):
    return release_binary


class Catalog:
    """What the cluster has acknowledged."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.ticks = 0
        with cluster.start().connect() as client:
            client.sql("CREATE TIME DOMAIN n (TYPE COUNTER)")
            create = "CREATE COLLECTION {}.c{} (TIME DOMAIN n, UPPER 1, RETAIN HISTORY FOREVER)"
            for first in range(0, COLLECTIONS, 1000):
                run_all(client, [create.format(SCHEMA, i) for i in range(first, first + 1000)])

    def move(self):
        """Changes every row, so also those of a snapshot that is being written."""
        with self.cluster.connect() as client:
            assert client.call("next", "n", 1)[1] == self.ticks + 1
            self.ticks += 1
            client.sql(f"ADVANCE COLLECTION {SCHEMA}.* THROUGH {self.ticks}::n")

    def snapshot(self, node):
        """Goes on until the node has one that includes all so far."""
        index = self.cluster.leader().status()["applied_index"]
        eventually(lambda: self.move() or node.status()["snapshot_index"] > index, "a snapshot")

    def check(self, node):
        eventually(node.serves)
        with node.connect() as client:
            assert client.call("ts", "n")[1] == self.ticks
            found = client.call("frontiers", [f"{SCHEMA}.*"])
        assert {(row["name"], row["upper"][1]) for row in found} == {
            (f"{SCHEMA}.c{i}", self.ticks + 1) for i in range(COLLECTIONS)
        }


def test_it_outlives_kills_and_reaches_a_follower_that_was_down(make_cluster):
    cluster = make_cluster(3, FLAGS)
    catalog = Catalog(cluster)
    laggard = cluster.followers()[0]
    catalog.snapshot(laggard)
    behind = laggard.status()["applied_index"]
    laggard.kill()
    while cluster.leader().status()["snapshot_index"] < behind + 20:
        catalog.move()
    laggard.start()
    catalog.snapshot(laggard)

    for node in cluster.nodes:
        node.kill()
    catalog.check(cluster.start().leader())

    def hand_over():
        with cluster.connect() as client:
            if client.address != laggard.address:
                client.send("sql", f"ALTER CLUSTER TRANSFER LEADER TO '{laggard.address}'")
                client.read_message()
        return laggard.serves()

    eventually(hand_over, "the follower to lead")
    catalog.check(laggard)


def recover(binary, node, catalog):
    command = [binary, "recover", "--data", node.data, f"--floor=n={catalog.ticks}"]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)


def test_it_is_recovered_from_its_pieces(binary, make_cluster):
    catalog = Catalog(make_cluster(1, FLAGS))
    node = catalog.cluster.nodes[0]
    for snapshots in (1, 2):
        for _ in range(snapshots):
            catalog.snapshot(node)
        node.kill()
        done = recover(binary, node, catalog)
        assert done.returncode == 0, done.stderr
        node.start()
        catalog.check(node)


def test_a_damaged_piece_is_refused(binary, make_cluster):
    catalog = Catalog(make_cluster(1, FLAGS))
    node = catalog.cluster.nodes[0]
    with node.connect() as client:
        client.sql(f"DROP COLLECTION {SCHEMA}.c0")
        client.sql("CREATE CONSTANT COLLECTION unmoved")  # in that slot, so in the first piece
    catalog.snapshot(node)
    catalog.snapshot(node)  # so that the log no longer has that row
    node.kill()
    file = node.data / "raft.mdb"
    file.write_bytes(file.read_bytes().replace(b"unmoved", b"damaged"))

    node.start()
    assert node.wait() == 1
    done = recover(binary, node, catalog)
    assert done.returncode == 1
    for said in node.log(), done.stderr:
        assert "piece" in said and "of the snapshot fails its checksum" in said, said

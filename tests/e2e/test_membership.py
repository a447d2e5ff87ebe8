"""Joining, removing and handing over, with real processes and libtideline under load."""

import csv
import itertools
import shutil
import subprocess

import pytest
from cluster import Node, eventually
from rpc import PATIENCE_S, RpcError


class Operator:
    def __init__(self, binary, cluster, directory):
        self.binary = binary
        self.cluster = cluster
        self.directory = directory

    def run(self, *words, status=0):
        addresses = ",".join(node.address for node in self.cluster.nodes)
        done = subprocess.run(
            [self.binary, *words, "--connect", addresses],
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE_S,
        )
        assert done.returncode == status, done.stderr
        return done.stdout if status == 0 else done.stderr

    def members(self):
        rows = csv.DictReader(self.run("member", "list", "--format", "csv").splitlines())
        return {row["address"]: row for row in rows}

    def roles(self):
        return {address: row["role"] for address, row in self.members().items()}

    def new_node(self, through, address=None):
        directory = self.directory / f"joiner{len(self.cluster.nodes)}"
        address = address or self.cluster.reserve_address()
        flags = ["--join", through.address, "--election-timeout-ms", "1000"]
        node = Node(self.binary, directory, address, flags)
        self.cluster.nodes.append(node)
        return node

    def await_vote(self, node):
        eventually(lambda: self.roles().get(node.address) == "follower", "a new voter")

    def join(self, through):
        node = self.new_node(through)
        node.start()
        self.await_vote(node)
        return node


@pytest.fixture
def operator(binary, cluster, tmp_path):
    return Operator(binary, cluster, tmp_path)


def waiting(node):
    return node.status().get("waiting") or ""


def test_a_node_joins_through_a_follower_and_every_line_restarts(operator, cluster):
    with cluster.connect() as connection:
        connection.call("sql", "CREATE TIMELINE kept")
    node = operator.join(cluster.followers()[0])
    assert operator.run("transfer-leader", node.address) == f"{node.address} leads\n"
    for each in cluster.nodes:
        each.process.terminate()
    assert [each.wait() for each in cluster.nodes] == [0] * 4
    cluster.start()
    eventually(lambda: [row["lag"] for row in operator.members().values()] == ["0"] * 4)
    operator.run("transfer-leader", node.address)
    with node.connect() as connection:
        connection.call("ts", "kept")


def test_an_invitation_is_kept_until_its_node_comes(operator, cluster):
    node = operator.new_node(cluster.leader())
    for _ in range(2):
        assert "is invited" in operator.run("member", "add", node.address)
    operator.run("transfer-leader")
    assert operator.roles()[node.address] == "invited"
    assert "does not vote yet" in operator.run("transfer-leader", node.address, status=1)
    node.start()
    eventually(lambda: operator.run("member", "add", node.address).endswith("is a voter\n"))


def test_a_cluster_of_one_grows_after_moving_and_shrinks_again(binary, make_cluster, tmp_path):
    cluster = make_cluster(1).start()
    operator = Operator(binary, cluster, tmp_path)
    first = cluster.nodes[0]
    assert "only voter" in operator.run("member", "remove", first.address, status=1)
    first.stop()
    place = first.command.index(first.address)
    first.address = first.command[place] = cluster.reserve_address()
    cluster.start()
    second = operator.join(first)
    operator.run("member", "remove", first.address)
    assert operator.roles() == {second.address: "leader"}


def test_a_removed_node_says_so_and_sends_clients_on(operator, cluster, binary):
    gone = cluster.leader()
    with gone.connect() as connection:
        connection.call("sql", f"ALTER CLUSTER DROP MEMBER '{gone.address}'")
    eventually(lambda: gone.address not in operator.members(), "the removal")
    term = cluster.leader().status()["term"]
    for _ in range(2):
        eventually(lambda: "has been removed" in waiting(gone), "word of the removal")
        subprocess.run([binary, "sql", "--connect", gone.address, "-c", "SELECT ts()"], check=True)
        gone.stop()
        gone.start()
    assert cluster.leader().status()["term"] == term
    assert "is not a member" in operator.run("member", "remove", gone.address, status=1)


def test_a_removed_follower_leaves_none_of_its_clients_statements_in_doubt(cluster):
    gone = cluster.node("follower")
    with gone.connect() as client, cluster.connect() as admin:
        client.call("ping")
        admin.sql(f"ALTER CLUSTER DROP MEMBER '{gone.address}'")
        with pytest.raises(RpcError, match="^not_leader") as caught:
            for made in itertools.count():
                client.sql(f"CREATE COLLECTION c{made}")
        assert caught.value.details == {"leader": admin.address}
        assert len(admin.sql("SHOW COLLECTIONS")) == made


def test_a_removal_must_leave_a_majority_that_can_be_reached(operator, cluster):
    down, up = cluster.followers()
    down.stop()
    for needed in (up, cluster.leader()):
        assert "no majority" in operator.run("member", "remove", needed.address, status=1)
    assert "cannot take over" in operator.run("transfer-leader", down.address, status=1)
    operator.run("member", "remove", down.address)
    assert len(operator.members()) == 2


def test_a_node_that_lost_its_data_rejoins_as_it_is_told(operator, cluster):
    lost = cluster.followers()[0]
    advice = f"tideline member remove {lost.address}"
    lost.kill()
    shutil.rmtree(lost.data)
    lost.start()
    eventually(lambda: advice in waiting(lost), "a refusal of --peers")
    lost.stop()
    node = operator.new_node(cluster.leader(), lost.address)
    node.start()
    eventually(lambda: advice in waiting(node), "a refusal of --join")
    operator.run("member", "remove", lost.address)
    node.stop()
    node.start()
    operator.await_vote(node)


def test_sigterm_hands_over_before_any_election_timeout(cluster):
    old = cluster.leader()
    # With these followers no election can come of silence within the test's patience.
    for node in cluster.followers():
        node.stop()
        node.command[node.command.index("--election-timeout-ms") + 1] = "60000"
        node.start()
        eventually(lambda: node.status()["leader"] == old.address)
    with cluster.connect() as connection:
        connection.call("ping")
    old.stop()
    assert cluster.leader() is not old


@pytest.mark.parametrize("address", ["nowhere", "a:0", "a:65536", ":1", "a b:1", "a:1,b:2"])
def test_a_malformed_address_is_refused(node, address):
    with node.connect() as connection, pytest.raises(RpcError, match="write HOST:PORT"):
        connection.call("sql", f"ALTER CLUSTER ADD MEMBER '{address}'")


def test_no_call_fails_while_every_member_is_replaced(operator, cluster, binary, tmp_path):
    """The shell ends at its first error. It is given only the founders' addresses, and statements
    that libtideline cannot repeat once they may have run."""
    output = tmp_path / "output"

    def await_progress():
        size = output.stat().st_size
        eventually(lambda: shell.poll() is not None or output.stat().st_size > size, "a call")
        assert shell.poll() is None

    statements = "CREATE TIMELINE t; SELECT next_ts(); DROP TIMELINE t;"
    feeder = subprocess.Popen(["yes", statements], stdout=subprocess.PIPE)
    with output.open("w") as sink, feeder.stdout:
        command = [binary, "sql", "--connect", cluster.connect_flag]
        shell = subprocess.Popen(command, stdin=feeder.stdout, stdout=sink)
    try:
        for founder in list(cluster.nodes):
            await_progress()
            operator.join(founder)
            operator.run("transfer-leader", founder.address)
            await_progress()
            operator.run("member", "remove", founder.address)
            await_progress()
            founder.stop()
        cluster.leader().stop()
        await_progress()
    finally:
        for process in (feeder, shell):
            process.kill()
            process.wait()

"""Which node libtideline chooses and stays with. Relays stand between it and real nodes."""

import contextlib

import pytest
from cluster import eventually
from programs import NO_LEASE
from relay import Relay
from test_addresses import Names, rename

FAR_S = 0.1


@pytest.fixture
def relay():
    with contextlib.ExitStack() as stack:
        yield lambda *targets, **options: stack.enter_context(Relay(*targets, **options))


def leader_of(cluster):
    def find():
        statuses = {node: node.status() for node in cluster.nodes if node.running}
        leaders = [node for node, status in statuses.items() if status["role"] == "leader"]
        return all(status["serves"] for status in statuses.values()) and leaders

    return eventually(find, "every node to serve")[0]


def follower_of(cluster):
    leader = leader_of(cluster)
    return next(node for node in cluster.nodes if node is not leader)


def prepare(cluster):
    with leader_of(cluster).connect() as connection:
        connection.sql(
            "CREATE TIME DOMAIN n (TYPE COUNTER)", "CREATE COLLECTION held (TIME DOMAIN n, UPPER 1)"
        )


def listed(relays):
    return ",".join(each.address for each in relays)


def session_counts(relays):
    return [len(each.sessions) for each in relays]


def test_the_nearest_node_is_taken_and_kept_through_a_change_of_leader(puppet, relay, cluster):
    prepare(cluster)
    near = follower_of(cluster)
    relays = [relay(n.address, delay_s=0 if n is near else FAR_S) for n in cluster.nodes]
    client = puppet(listed(relays))
    assert client("next") == 1
    leader_of(cluster).kill()
    assert client("next") > 1
    assert session_counts(relays) == [node is near for node in cluster.nodes]


def test_the_leader_is_taken_when_all_are_as_far(puppet, relay, cluster):
    prepare(cluster)
    leader = leader_of(cluster)
    relays = [relay(node.address, delay_s=FAR_S) for node in cluster.nodes]
    assert puppet(listed(relays))("next") == 1
    assert session_counts(relays) == [node is leader for node in cluster.nodes]


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_a_session_without_a_lease_outlives_the_leader(puppet, relay, cluster, fault):
    prepare(cluster)
    entry = relay(follower_of(cluster).address, delay_s=0.01)
    client = puppet(entry.address, NO_LEASE)
    assert client("CREATE TEMPORARY TIMELINE mine") == 0 and client("acquire") == 0
    getattr(leader_of(cluster), fault)()
    assert client("next") == 1
    assert client("SET timeline = mine") == 0 and client("release") == 0
    assert len(entry.sessions) == 1


@pytest.fixture
def hidden(make_cluster, tmp_path, build):
    """A cluster whose members go by names that only its nodes can look up, and the environment of
    a client for which every such look-up hangs."""
    cluster = make_cluster()
    rename(cluster, Names(build, tmp_path / "inside"))
    outside = Names(build, tmp_path / "outside")
    for i in range(len(cluster.nodes)):
        outside.set(f"n{i}.test", "wait")
    return cluster.start(), outside.environment


@pytest.mark.parametrize("fault", ["kill", "pause"])
@pytest.mark.parametrize("balanced", [False, True], ids=["forwards", "balancer"])
def test_only_the_given_addresses_need_be_reachable(puppet, relay, hidden, balanced, fault):
    cluster, environment = hidden
    prepare(cluster)
    relays = [relay(*cluster.addresses)] if balanced else list(map(relay, cluster.addresses))
    sessions = []
    for each in relays:
        each.sessions = sessions
    client = puppet(listed(relays), **environment)
    assert client("acquire") == 0
    latest = 0
    for _ in range(3):
        node = cluster.nodes[cluster.addresses.index(sessions[-1])]
        getattr(node, fault)()
        before, latest = latest, client("next")
        assert latest > before
        (node.start if fault == "kill" else node.resume)()
        leader_of(cluster)
    assert client("release") == 0
    client.close()

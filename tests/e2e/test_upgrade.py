"""Real nodes of the last release beside today's, and the versions that an operator sees."""

import csv
import subprocess

from cluster import eventually

OLD_REFUSAL = "ignored a peer's message: it is in another version of the peer protocol"
NEW_REFUSAL = "ignored a peer's message: it is from release 0.1.0"


def run_on(program, *nodes):
    for node in nodes:
        if node.process is not None:
            node.stop()
    for node in nodes:
        node.command[0] = str(program)
        node.start()


def serving_among(nodes):
    return eventually(lambda: next((node for node in nodes if node.serves()), None), "service")


def write(node, collection):
    with node.connect() as connection:
        connection.sql(f"CREATE COLLECTION {collection} (TIME DOMAIN n)")
        return connection.call("next", "n", 1)[1]


def await_refusals(old, new):
    eventually(lambda: OLD_REFUSAL in old.log(), "the old node's warning")
    eventually(lambda: NEW_REFUSAL in new.log(), "the new node's warning")


def test_an_upgrade_of_one_node_at_a_time_is_refused_and_loses_nothing(
    make_cluster, binary, released
):
    cluster = make_cluster()
    first, second, third = cluster.nodes
    run_on(released / "tideline", *cluster.nodes)
    with cluster.connect() as connection:
        connection.sql("CREATE TIME DOMAIN n (TYPE COUNTER)")
    ticks = [write(cluster.leader(), "before")]
    eventually(lambda: all(node.status()["applied_index"] > 0 for node in cluster.nodes))

    run_on(binary, first)
    leader = serving_among([second, third])
    await_refusals(leader, first)
    ticks.append(write(leader, "old_majority"))
    assert first.status()["leader"] is None

    run_on(binary, second)
    ticks.append(write(serving_among([first, second]), "new_majority"))
    await_refusals(third, second)
    assert not third.serves()

    run_on(binary, third)
    with serving_among([first, second]).connect() as connection:
        eventually(
            lambda: all(
                row["reachable"] and row["lag"] == 0 for row in connection.sql("SHOW MEMBERS")
            ),
            "the last node to catch up",
        )
        connection.sql(f"ALTER CLUSTER TRANSFER LEADER TO '{third.address}'")
    eventually(lambda: third.status()["role"] == "leader" and third.serves(), "the transfer")
    ticks.append(write(third, "upgraded"))
    assert ticks == sorted(set(ticks))
    with third.connect() as connection:
        names = {row["name"] for row in connection.sql("SHOW COLLECTIONS")}
    assert names == {"before", "old_majority", "new_majority", "upgraded"}


def test_empty_nodes_of_two_releases_refuse_each_other(make_cluster, binary, released):
    cluster = make_cluster(2)
    old, new = cluster.nodes
    run_on(released / "tideline", old)
    run_on(binary, new)
    await_refusals(old, new)
    assert old.status()["waiting"] and new.status()["waiting"]
    run_on(binary, old)
    cluster.leader()


def test_the_members_releases_are_shown(cluster, binary):
    def output(*arguments):
        return subprocess.check_output([binary, *arguments], text=True)

    release = output("--version").split()[1]
    with cluster.connect() as connection:
        connection.sql("ALTER CLUSTER ADD MEMBER '%s'" % (invited := cluster.reserve_address()))
        expected = {invited: None, **dict.fromkeys(cluster.addresses, release)}
        eventually(
            lambda: (
                {row["address"]: row["version"] for row in connection.sql("SHOW MEMBERS")}
                == expected
            ),
            "every member's release",
        )
    table = output("status", "--connect", cluster.connect_flag, "--format", "csv")
    assert [row["version"] for row in csv.DictReader(table.splitlines())] == [release] * 3

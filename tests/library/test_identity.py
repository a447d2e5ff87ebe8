"""libtideline and the commands keep to one cluster and one history, and count suspended time."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest

from cluster import eventually
from programs import NO_LEASE, output_of
from rpc import PATIENCE_S

COUNTER = "CREATE TIME DOMAIN n (TYPE COUNTER)"


@pytest.fixture
def run(binary, tmp_path):
    def run_program(*arguments, **variables):
        return subprocess.run(
            [binary, *arguments],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env={**os.environ, **variables},
            timeout=2 * PATIENCE_S,
        )

    return run_program


def with_counter(cluster, ticks):
    """Starts the cluster, has its counter give this many, and returns its id."""
    with cluster.start().connect() as connection:
        connection.sql(COUNTER, f"SELECT next_ts({ticks}, 'n')")
    return cluster.leader().status().get("cluster")


def replace_data(cluster):
    for node in cluster.nodes:
        node.kill()
        shutil.rmtree(node.data)
    return with_counter(cluster, 1000)


@pytest.mark.parametrize("lease_ms", [10000, NO_LEASE])
def test_a_cluster_made_anew_is_refused_for_good(puppet, make_cluster, lease_ms):
    cluster = make_cluster()
    first = with_counter(cluster, 500)
    client = puppet(cluster.connect_flag, lease_ms)
    assert client("next") == 501
    second = replace_data(cluster)
    for order in ("next", "ts", "SHOW TIME DOMAINS", "CREATE TIMELINE t", "next"):
        answer = str(client(order))
        assert answer.startswith("wrong_cluster: ") and first in answer and second in answer
    assert client("cluster") == first
    client.close()
    assert puppet(cluster.connect_flag)("next") == 1001


def test_without_the_check_the_client_does_not_know_a_stranger(puppet, make_cluster):
    own, other = make_cluster(1), make_cluster(1)
    named = with_counter(own, 500)
    with_counter(other, 1)
    listed = f"{other.connect_flag},{own.connect_flag}"
    assert puppet(listed, 10000, named)("next") == 501
    assert puppet(listed, 10000, named, TIDELINE_SABOTAGE="cluster_check")("next") == 2


def test_a_stranger_is_passed_over_while_the_cluster_elects(puppet, make_cluster):
    own, other = make_cluster(), make_cluster(1)
    named = with_counter(own, 500)
    with_counter(other, 1)
    client = puppet(f"{own.connect_flag},{other.connect_flag}")
    assert client("cluster") == "none"
    assert client("next") == 501 and client("cluster") == named
    for _ in range(2):
        leader = own.leader()
        leader.kill()
        assert client("next") > 501
        leader.start()
    client.close()


COMMANDS = {
    "sql": ["-c", "SELECT next_ts(1, 'n')"],
    "status": [],
    "member": ["list"],
    "transfer-leader": [],
    "backup": ["copy"],
    "bench": ["--seconds", "1"],
}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_refuses_another_cluster_than_the_one_named(run, node, command):
    own, named = node.status()["cluster"], "0123456789abcdef"
    arguments = [command, *COMMANDS[command], "--connect", node.address]
    for done in run(*arguments, "--cluster", named), run(*arguments, TIDELINE_CLUSTER=named):
        assert done.returncode == 1 and own in done.stderr and named in done.stderr
    done = run(*arguments, "--cluster", "prod")
    assert done.returncode == 2 and "not a cluster's id" in done.stderr


def test_dev_ignores_the_variable(run):
    assert run("dev", "-c", "SELECT ts()", TIDELINE_CLUSTER="0123456789abcdef").returncode == 0


@pytest.mark.parametrize("merge", [[], ["--merge"]])
def test_the_benchmark_measures_the_cluster_named(run, make_cluster, merge):
    own, other = make_cluster(1), make_cluster(1)
    named = with_counter(own, 1)
    with_counter(other, 1)
    listed = f"{other.connect_flag},{own.connect_flag}"
    flags = ["--op", "count", "--timeline", "n", "--seconds", "1", "--connections", "2", *merge]
    assert run("bench", "--connect", listed, "--cluster", named, *flags).returncode == 0
    with own.connect() as measured, other.connect() as spared:
        assert measured.call("ts", "n")[1] > 1 and spared.call("ts", "n")[1] == 1


def status_rows(done):
    return {row["address"]: row for row in map(json.loads, done.stdout.splitlines())}


def test_status_fails_when_its_addresses_show_two_clusters(run, make_cluster):
    own, other = make_cluster(), make_cluster(1)
    ids = [with_counter(own, 1), with_counter(other, 1)]
    eventually(lambda: all(node.status().get("cluster") for node in own.nodes))
    done = run("status", "--connect", f"{own.addresses[0]},{other.connect_flag}", "--format=json")
    assert done.returncode == 1 and all(each in done.stderr for each in ids)
    assert [row["cluster"] for row in status_rows(done).values()] == [ids[0]] * 3 + [ids[1]]
    done = run("status", "--connect", own.addresses[0], "--format=json")
    assert done.returncode == 0 and list(status_rows(done)) == own.addresses


def restore(run, old, node):
    """Gives `node` the data of a cluster restored from `old`, whose counter goes on from 1150."""
    assert run("backup", "copy", "--connect", old.connect_flag).returncode == 0
    done = run("restore", "copy", "--data", node.data, "--floor", "n=1150")
    assert done.returncode == 0, done.stderr


def test_clients_go_to_a_restored_cluster_and_never_back(run, puppet, make_cluster):
    old, new = make_cluster(), make_cluster(1)
    old_id = with_counter(old, 149)
    old_first = f"{old.connect_flag},{new.connect_flag}"
    elder = puppet(old_first)
    assert elder("next") == 150
    restore(run, old, new.nodes[0])
    new_id = new.start().leader().status().get("cluster")

    clients = [puppet(f"{new.connect_flag},{old.connect_flag}"), puppet(old_first)]
    clients.append(puppet(old_first, NO_LEASE, old_id))
    assert [client("next") for client in clients] == [1151, 1152, 1153]
    done = run("sql", "--connect", old_first, "--format=json", "-c", "SELECT next_ts(1, 'n')")
    assert json.loads(done.stdout)["ts"] == 1154
    eventually(lambda: elder("cluster") == new_id, "the running client to notice")
    assert elder("next") == 1155

    done = run("status", "--connect", old_first)
    assert done.returncode == 1 and "restored from it" in done.stderr

    new.nodes[0].stop()
    for client in elder, *clients:
        answer = client("next")
        assert answer.startswith("wrong_cluster: ") and old_id in answer and new_id in answer
        client.close()


def test_a_cluster_restored_at_a_members_address_is_found(run, puppet, make_cluster):
    old = make_cluster()
    with_counter(old, 150)
    taken = old.followers()[-1]
    taken.stop()
    shutil.rmtree(taken.data)
    restore(run, old, taken)
    peers = taken.command.index("--peers")
    del taken.command[peers : peers + 2]
    taken.start()
    eventually(taken.serves)
    others = [node.address for node in old.nodes if node is not taken]
    assert puppet(",".join([*others, taken.address]))("next") == 1151
    done = run("status", "--connect", others[0], "--format=json")
    assert done.returncode == 1 and status_rows(done)[taken.address]["role"] == "leader"


@pytest.mark.parametrize("lease_ms", [10000, NO_LEASE])
@pytest.mark.parametrize("sabotage", ["", "seen_check"])
def test_a_log_that_was_rolled_back_is_refused(
    run, puppet, make_cluster, tmp_path, lease_ms, sabotage
):
    cluster = make_cluster(1)
    with_counter(cluster, 10)
    node = cluster.nodes[0]
    node.stop()
    shutil.copytree(node.data, tmp_path / "copy")
    cluster.start()
    client = puppet(node.address, lease_ms)
    assert client("SELECT next_ts(100, 'n')") == 0

    node.stop()
    shutil.rmtree(node.data)
    shutil.copytree(tmp_path / "copy", node.data)
    assert run("adopt", "--data", node.data).returncode == 0  # wrongly, since the copy is old
    node.environment["TIDELINE_SABOTAGE"] = sabotage
    client.process.send_signal(signal.SIGSTOP)
    with cluster.start().connect() as connection:
        for i in range(50):
            connection.sql(f"CREATE TIMELINE t{i}")  # the log grows past what the client saw
    client.process.send_signal(signal.SIGCONT)
    if sabotage:
        assert client("next") == 11
    else:
        assert all(str(client(order)).startswith("went_back: ") for order in ("next", "ts"))
    client.close()


def hold_on(node, client):
    with node.connect() as owner:
        owner.sql(COUNTER, "CREATE COLLECTION held (TIME DOMAIN n, UPPER 1, RETAIN HISTORY 0)")
        assert client("acquire") == 0
        owner.sql("SELECT finalize(100, 'n')", "ADVANCE COLLECTION held TO 100")


def since(node):
    with node.connect() as connection:
        return connection.since("held")


@pytest.mark.parametrize("sabotage", ["", "boot_clock"])
def test_a_suspension_uses_up_the_lease(build, puppet, node, sabotage):
    shim = str(build / "suspension.so")
    client = puppet(node.address, 3000, LD_PRELOAD=shim, TIDELINE_SABOTAGE=sabotage)
    hold_on(node, client)
    assert client("trusted") > 0
    client("suspend")
    client.process.send_signal(signal.SIGSTOP)
    eventually(lambda: since(node) > 0, "the lease to lapse")
    # The network is down as the machine wakes, so only its clock can tell it.
    node.pause()
    client.process.send_signal(signal.SIGCONT)
    assert (client("trusted") > 0) == bool(sabotage)
    node.resume()
    assert client("release").startswith("hold_lost: ")


def test_renewals_fall_due_in_suspended_time_too(build, puppet, node):
    client = puppet(node.address, 3000, LD_PRELOAD=str(build / "suspension.so"))
    hold_on(node, client)
    client("suspend")
    time.sleep(4)
    assert since(node) == 0 and client("release") == 0


def test_closing_a_client_without_a_lease_frees_its_holds(puppet, node):
    client = puppet(node.address, NO_LEASE)
    hold_on(node, client)
    assert since(node) == 0
    client.close()
    eventually(lambda: since(node) > 0, "compaction")


@pytest.mark.parametrize("op", ["acquire", "begin"])
def test_the_benchmark_leaves_no_hold(run, node, op):
    with node.connect() as connection:
        connection.sql("CREATE COLLECTION held (RETAIN HISTORY FOREVER)", "CLOSE COLLECTION held")
        flags = ["--op", op, "--collections", "held", "--seconds", "1", "--connections", "2"]
        assert run("bench", "--connect", node.address, *flags).returncode == 0
        eventually(lambda: not connection.sql("SHOW HOLDS"), "its holds to end")


def test_a_program_of_the_first_release_runs_on_this_library(build, node):
    output_of(build / "tests/library/library_first_release", node.address)

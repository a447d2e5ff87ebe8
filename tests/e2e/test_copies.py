"""Data directories that are copied, put back or lost, with real processes and real files."""

import os
import re
import shutil
import subprocess
import time

import pytest
from certificates import Authority
from cluster import Node, eventually
from rpc import PATIENCE_S

IS_A_COPY = "its data directory is a copy"

WAYS_BACK = [
    "rm -r data && cp -a copy data",
    "rm -r data && mv copy data",
    "rm -r data/* && cp -r copy/* data",
    "cp -a copy/. data",
    "cp -r copy/. data",
    "cp copy/raft.mdb copy/raft.mark data",
    "rsync -a --checksum copy/ data",
    "rsync -a --checksum --inplace copy/ data",
    "rsync -a --checksum --inplace --delete copy/ data",
    "tar -C copy -c . | tar -C data -x",
    "tar -C copy -c . | tar -C data -x --overwrite",
]


def sh(node, line):
    """Runs beside the node's directory, which is named `data`."""
    subprocess.run(line, shell=True, cwd=node.data.parent, check=True, timeout=PATIENCE_S)


def copy_running(node):
    node.pause()
    sh(node, "cp -a data copy")
    node.resume()


@pytest.fixture
def run(binary):
    def tideline(*words, status=0):
        done = subprocess.run([binary, *words], capture_output=True, text=True, timeout=PATIENCE_S)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return tideline


def take(node, count=1):
    """The last of so many timestamps."""
    with node.connect() as connection:
        connection.sql("CREATE TIME DOMAIN IF NOT EXISTS n (TYPE COUNTER)")
        return [connection.call("next", "n", 1)[1] for _ in range(count)][-1]


def waiting(node):
    return node.status().get("waiting") or ""


def assert_waits(node, words):
    eventually(lambda: words in waiting(node), "word of why the node waits")
    assert words in node.log() and not node.serves()


def start_serving(node):
    node.start()
    eventually(node.serves, "the node to serve")


def await_all_voting(cluster):
    def all_vote():
        with cluster.connect() as connection:
            rows = connection.sql("SHOW MEMBERS")
        voting = {row["address"] for row in rows if row["voter"] and row["reachable"]}
        return voting == {node.address for node in cluster.nodes}

    eventually(lambda: not any(map(waiting, cluster.nodes)) and all_vote(), "every node to vote")


@pytest.mark.parametrize("way_back", WAYS_BACK)
def test_a_single_node_waits_on_a_copy(node, way_back):
    """The copy is of the running node, which then makes only a few more commits."""
    take(node, 10)
    copy_running(node)
    take(node, 3)
    node.kill()
    sh(node, way_back)
    for _ in range(2):
        node.start()
        assert_waits(node, IS_A_COPY)
        assert "`tideline adopt --data DIR`" in waiting(node)
        node.kill()


def test_without_the_check_a_copy_issues_timestamps_again(node):
    take(node, 10)
    copy_running(node)
    issued = take(node, 100)
    node.kill()
    sh(node, "cp -a copy/. data")
    node.environment["TIDELINE_SABOTAGE"] = "copy_check"
    start_serving(node)
    assert take(node) < issued


def test_renaming_and_new_owners_modes_or_times_make_no_copy(node):
    issued = take(node)
    node.kill()
    owner = "1:1" if os.geteuid() == 0 else f"{os.geteuid()}:{os.getegid()}"
    sh(node, f"mv data moved && chown -R {owner} moved && chmod -R g+r moved")
    sh(node, "find moved -exec touch {} +")
    node.command[node.command.index("--data") + 1] = str(node.data.with_name("moved"))
    start_serving(node)
    assert take(node) > issued


def test_a_directory_that_was_moved_whole_is_adopted(node, run):
    issued = take(node, 10)
    assert "is in use" in run("adopt", "--data", node.data, status=1)
    node.stop()
    assert "is no copy" in run("adopt", "--data", node.data)
    for _ in range(2):  # the second is a copy of a copy that has waited
        sh(node, "cp -a data copy && rm -r data && mv copy data")
        node.start()
        assert_waits(node, IS_A_COPY)
        node.stop()
    sh(node, "cp -a data copy")
    assert "is now the original" in run("adopt", "--data", node.data)
    start_serving(node)
    assert take(node) == issued + 1
    node.stop()
    sh(node, "cp -a copy/. data")
    node.start()
    assert_waits(node, IS_A_COPY)


def test_adopt_needs_a_used_directory(run, tmp_path):
    assert "--data DIR is required" in run("adopt", status=2)
    assert "cannot find" in run("adopt", "--data", tmp_path / "none", status=1)
    assert not (tmp_path / "none").exists()


def test_a_copy_whose_mark_is_of_a_later_moment_is_not_called_damaged(node):
    take(node)
    copy_running(node)
    take(node, 3)
    node.kill()
    sh(node, "cp data/raft.mark copy && rm -r data && mv copy data")
    node.start()
    assert_waits(node, IS_A_COPY)


def test_a_copy_is_recovered_and_what_is_recovered_is_no_copy(node, run):
    take(node, 10)
    copy_running(node)
    issued = take(node, 10)
    node.kill()
    sh(node, "cp -a copy/. data")
    run("recover", "--data", node.data, f"--floor=n={issued}", "--dry-run")
    node.start()
    assert_waits(node, IS_A_COPY)
    node.stop()
    run("recover", "--data", node.data, f"--floor=n={issued}")
    start_serving(node)
    assert take(node) > issued


def test_an_older_database_alone_is_recovered(node, run):
    take(node, 10)
    copy_running(node)
    issued = take(node, 10)
    node.kill()
    sh(node, "cp copy/raft.mdb data")
    assert "run `tideline recover`" in run("adopt", "--data", node.data, status=1)
    run("recover", "--data", node.data, f"--floor=n={issued}", "--dry-run")
    node.start()
    assert node.wait() == 1 and "run `tideline recover`" in node.log()
    run("recover", "--data", node.data, f"--floor=n={issued}")
    start_serving(node)
    assert take(node) > issued


def test_a_client_hears_why_a_single_node_waits(node, binary):
    node.stop()
    sh(node, "cp -a data copy && rm -r data && mv copy data")
    node.start()
    assert_waits(node, IS_A_COPY)
    command = [binary, "sql", "--connect", node.address, "-c", "SELECT ts()"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as shell:
        said = shell.stderr.readline()
        shell.kill()
    assert waiting(node) in said and "majority of the nodes" not in said


def test_psql_hears_why_a_single_node_waits(make_cluster):
    (node,) = make_cluster(1, pg=True).start().nodes
    node.stop()
    sh(node, "cp -a data copy && rm -r data && mv copy data")
    node.start()
    assert_waits(node, IS_A_COPY)
    for wanted in "primary", "any":
        url = f"postgresql://{node.pg_address}/t?target_session_attrs={wanted}"
        command = ["psql", "-X", url, "-c", "SELECT ts()"]
        said = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S).stderr
        assert waiting(node) in said and "in a moment" not in said


def test_a_restored_directory_knows_its_copies(node, run, tmp_path):
    run("backup", tmp_path / "backup", "--connect", node.address)
    node.stop()
    shutil.rmtree(node.data)
    run("restore", tmp_path / "backup", "--data", node.data)
    sh(node, "mv data original && cp -a original data")
    node.start()
    assert_waits(node, IS_A_COPY)
    node.stop()
    sh(node, "rm -r data && mv original data")
    start_serving(node)


@pytest.mark.parametrize("way_back", ["rm -r data && cp -a copy data", "cp -a copy/. data"])
def test_a_copy_makes_no_majority_and_rejoins_by_itself(make_cluster, run, way_back):
    cluster = make_cluster().start()
    leader, (copy, behind) = cluster.leader(), cluster.followers()
    take(leader, 10)
    copy_running(copy)
    behind.stop()
    issued = take(leader, 100)
    with leader.connect() as connection:
        connection.sql(f"CREATE COLLECTION c (TIME DOMAIN n, UPPER {issued + 1})")
        connection.sql("CREATE HOLD h ON (c)")
    leader.kill()
    copy.kill()
    sh(copy, way_back)
    copy.start()
    behind.start()
    assert_waits(copy, IS_A_COPY)
    time.sleep(3)  # for two elections
    assert not behind.serves() and not copy.serves()

    leader.start()
    await_all_voting(cluster)
    copy.stop()
    copy.start()
    await_all_voting(cluster)
    run("transfer-leader", copy.address, "--connect", cluster.connect_flag)
    assert take(cluster.leader()) > issued
    with cluster.connect() as connection:
        assert "h" in [row["name"] for row in connection.sql("SHOW HOLDS")]


@pytest.fixture(params=["plain", "tls"])
def grown(request, make_cluster, binary, tmp_path):
    """A cluster of one that has grown to three. Its founder leads."""
    cluster = make_cluster(1)
    for name in "bc":
        flags = ["--join", cluster.addresses[0], "--election-timeout-ms", "1000"]
        cluster.nodes.append(Node(binary, tmp_path / name, cluster.reserve_address(), flags))
    if request.param == "tls":
        Authority(tmp_path / "authority").secure(cluster)
    await_all_voting(cluster.start())
    return cluster


def test_a_founder_rejoins_from_a_copy_with_its_usual_line(grown):
    founder = grown.nodes[0]
    copy_running(founder)
    issued = take(grown.leader(), 10)
    founder.kill()
    sh(founder, "cp -a copy/. data")
    for _ in range(2):
        founder.start()
        await_all_voting(grown)
        founder.stop()
    assert IS_A_COPY in founder.log()
    assert take(grown.leader()) > issued


@pytest.mark.parametrize("others", [2, 1])
def test_a_founder_that_lost_its_directory_founds_no_second_cluster(grown, others):
    """With one other member left, the cluster that claims the address has no leader."""
    founder, _, last = grown.nodes
    issued = take(grown.leader(), 10)
    if others == 1:
        last.kill()
    founder.kill()
    shutil.rmtree(founder.data)
    founder.log_path.write_text("")
    founder.start()
    assert_waits(founder, f"run `tideline member remove {founder.address}`")
    if others == 1:
        last.start()
    leader = grown.leader()
    assert leader is not founder and take(leader) > issued
    with leader.connect() as connection:
        connection.sql(f"ALTER CLUSTER DROP MEMBER '{founder.address}'")
        eventually(lambda: len(connection.sql("SHOW MEMBERS")) == 2, "the removal")
    founder.stop()
    assert "bootstrapped a cluster" not in founder.log()
    founder.command += ["--join", leader.address]
    founder.start()
    await_all_voting(grown)


def test_a_second_cluster_stays_fenced_until_an_operator_lifts_the_claim(grown, run):
    founder, *others = grown.nodes
    for node in grown.nodes:
        node.kill()
    shutil.rmtree(founder.data)
    start_serving(founder)
    founder.stop()
    start_serving(founder)
    for node in others:
        node.start()
    assert_waits(founder, "has lost its data")
    for node in others:
        node.stop()
    founder.kill()
    founder.start()
    assert_waits(founder, "has lost its data")
    assert not any(re.search("cluster [0-9a-f]{16}", node.log()) for node in grown.nodes)
    founder.stop()
    assert "claim is lifted" in run("adopt", "--data", founder.data)
    start_serving(founder)


def test_without_the_claim_the_founder_founds_a_second_cluster(grown):
    founder = grown.nodes[0]
    issued = take(grown.leader(), 10)
    founder.kill()
    shutil.rmtree(founder.data)
    founder.environment["TIDELINE_SABOTAGE"] = "address_claim"
    start_serving(founder)
    assert take(founder) < issued


def test_a_recovered_node_serves_at_an_address_that_is_claimed(cluster, run):
    survivor = cluster.followers()[0]
    issued = take(cluster.leader(), 3)
    eventually(lambda: survivor.status()["applied_index"] > 3, "the survivor to have some state")
    survivor.stop()
    run("recover", "--data", survivor.data, f"--floor=n={issued}")
    place = survivor.command.index("--peers")
    del survivor.command[place : place + 2]
    start_serving(survivor)
    eventually(lambda: "which has a member at this address" in survivor.log(), "a warning")
    assert take(survivor) > issued


def test_a_node_on_a_port_that_the_system_picks_does_not_listen_for_claims(binary, tmp_path):
    node = Node(binary, tmp_path / "node", "127.0.0.1:0", [])
    node.start()
    try:
        eventually(lambda: "bootstrapped a cluster" in node.log(), "the founding")
    finally:
        node.kill()
    assert "listening for a cluster" not in node.log()

"""Members that come back at other addresses, with real processes."""

import csv
import shutil
import subprocess

import pytest
import web
from certificates import Authority
from cluster import Node, eventually
from proxy import Proxy
from rpc import PATIENCE_S, RpcError


def set_flag(node, flag, value):
    """With None, takes the flag away."""
    if flag in node.command:
        place = node.command.index(flag)
        del node.command[place : place + 2]
    if value is not None:
        node.command += [flag, str(value)]


def move(node, address):
    node.address = address
    set_flag(node, "--listen", address)


def present_list(cluster):
    return ",".join(node.address for node in cluster.nodes)


def run(*words):
    done = subprocess.run(words, capture_output=True, text=True, timeout=2 * PATIENCE_S)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(*words, status=1):
    done = subprocess.run(words, capture_output=True, text=True, timeout=2 * PATIENCE_S)
    assert done.returncode == status, done.stdout
    return done.stderr


def listed(binary, cluster):
    """Whether each member that the leader lists is reachable."""
    rows = run(binary, "member", "list", "--format", "csv", "--connect", cluster.leader().address)
    return {row["address"]: row["reachable"] == "true" for row in csv.DictReader(rows.splitlines())}


def await_whole(cluster):
    addresses = sorted(node.address for node in cluster.nodes)
    for node in cluster.nodes:
        eventually(
            lambda node=node: node.serves() and sorted(node.status()["members"]) == addresses,
            f"{node.address} to serve, and to know where the members are",
        )


def count(node, create=False):
    """The next value of a counter, which no clock can push ahead."""
    with node.connect() as connection:
        if create:
            connection.sql("CREATE TIME DOMAIN tally (TYPE COUNTER)")
        (row,) = connection.sql("SELECT next_ts(1, 'tally')")
    return int(next(iter(row.values())))


def copy_and_adopt(binary, node, path):
    shutil.copytree(node.data, path)
    run(binary, "adopt", "--data", path)


@pytest.mark.parametrize("tls", [False, True])
def test_all_come_back_elsewhere_with_a_new_list(make_cluster, binary, tmp_path, tls):
    cluster = make_cluster(3)
    if tls:
        Authority(tmp_path / "authority").secure(cluster, unit=None)
    before = count(cluster.start().leader(), create=True)
    for node in cluster.nodes:
        node.kill()
    first, second, third = cluster.nodes
    copy_and_adopt(binary, first, tmp_path / "copy")
    set_flag(first, "--data", tmp_path / "copy")
    move(third, second.address)
    move(second, cluster.reserve_address())
    move(first, cluster.reserve_address())
    for node in cluster.nodes:
        set_flag(node, "--peers", present_list(cluster))
    await_whole(cluster.start())
    counts = [count(node) for node in cluster.nodes]
    assert before < counts[0] < counts[1] < counts[2]


def test_a_rolling_move_takes_a_proxy_along(cluster, binary, tmp_path):
    proxy = Proxy(binary, tmp_path / "proxy", cluster.connect_flag)
    try:
        last = count(proxy.start().linked(), create=True)
        for node in cluster.nodes:
            # With each new link the proxy hears of the members.
            run(binary, "transfer-leader", node.address, "--connect", present_list(cluster))
            count(proxy)
            node.stop()
            move(node, cluster.reserve_address())
            set_flag(node, "--peers", present_list(cluster) if node is cluster.nodes[0] else None)
            node.start()
            await_whole(cluster)
            last, earlier = count(proxy.linked()), last
            assert last > earlier
    finally:
        proxy.close()
    assert listed(binary, cluster) == {node.address: True for node in cluster.nodes}
    gone = cluster.followers()[0]
    run(binary, "member", "remove", gone.address, "--connect", present_list(cluster))
    assert gone.address not in listed(binary, cluster)


def test_a_member_whose_address_was_taken_has_a_name_to_remove_it_by(cluster, binary):
    gone, taker = cluster.followers()
    gone.stop()
    taker.stop()
    move(taker, gone.address)
    taker.start()
    eventually(lambda: listed(binary, cluster).get(taker.address), "the member that moved")
    (name,) = (name for name in listed(binary, cluster) if name.startswith(f"{gone.address}/"))
    shown = run(binary, "status", "--format", "csv", "--connect", cluster.leader().address)
    roles = {row["address"]: row["role"] for row in csv.DictReader(shown.splitlines())}
    assert len(roles) == 3 and roles[name] == "unreachable"

    with cluster.leader().connect() as connection:
        ids = {row["address"]: row["id"] for row in connection.sql("SHOW MEMBERS")}
        with pytest.raises(RpcError, match="is ambiguous") as statement:
            connection.sql(f"ALTER CLUSTER DROP MEMBER '{taker.address}'")
    command = refusal(binary, "member", "remove", taker.address, "--connect", taker.address)
    for said in command, str(statement.value):
        assert name in said and f"{taker.address}/{ids[taker.address]}" in said

    run(binary, "member", "remove", name, "--connect", taker.address)
    assert "not a member" in refusal(binary, "member", "remove", name, "--connect", taker.address)
    assert name not in listed(binary, cluster) and taker.address in listed(binary, cluster)


def test_removing_the_holder_of_an_address_spares_the_member_that_it_displaced(
    make_cluster, binary
):
    cluster = make_cluster(5).start()
    gone, taker, *_ = cluster.followers()
    gone.stop()
    taker.stop()
    move(taker, gone.address)
    taker.start()
    eventually(lambda: listed(binary, cluster).get(taker.address), "the member that moved")
    leader = cluster.leader()
    with leader.connect() as connection:
        ids = {row["address"]: row["id"] for row in connection.sql("SHOW MEMBERS")}
    holder = ids.pop(taker.address)
    command = [binary, "member", "remove", f"{taker.address}/{holder}", "--connect", leader.address]
    run(*command)
    assert "not a member" in refusal(*command)
    with leader.connect() as connection:
        assert {row["id"] for row in connection.sql("SHOW MEMBERS")} == set(ids.values())


def test_what_is_said_when_members_do_not_meet(cluster, binary, tmp_path):
    mover, second, _ = cluster.nodes
    assert "stop it first" in refusal(binary, "adopt", "--data", mover.data)
    for node in cluster.nodes:
        node.stop()
    move(mover, cluster.reserve_address())
    assert "name every member where it is now" in refusal(*mover.command, status=2)

    mover.http_address = cluster.reserve_address()
    set_flag(mover, "--http", mover.http_address)
    set_flag(mover, "--peers", present_list(cluster))
    mover.start()
    eventually(lambda: "has moved, and has heard no" in web.get(mover, "/health").text)
    said = refusal(binary, "member", "list", "--timeout-s", "2", "--connect", mover.address)
    assert "gave up after 2 s" in said and "within 2000 ms" in said

    set_flag(second, "--data", tmp_path / "mistyped")
    set_flag(second, "--peers", present_list(cluster))
    second.start()
    eventually(lambda: "check --data" in second.status()["waiting"])


def test_an_original_and_its_adopted_copy_never_both_run(cluster, binary, tmp_path):
    original = cluster.followers()[0]
    original.stop()
    heir, rival = (Node(binary, tmp_path / name, cluster.reserve_address(), []) for name in "ab")
    copy_and_adopt(binary, original, heir.data)
    cluster.nodes += [heir, rival]
    heir.start()
    eventually(lambda: listed(binary, cluster).get(heir.address), "the copy")
    original.start()
    assert original.wait() == 1
    assert f"has run at {heir.address} with another copy" in original.log()
    shutil.copytree(original.data, tmp_path / "again")
    for data in original.data, tmp_path / "again":
        assert "cannot be adopted" in refusal(binary, "adopt", "--data", data)
    original.start()
    waiting = eventually(lambda: original.status()["waiting"])
    assert "out of date" in waiting and "adopt" not in waiting.replace(str(tmp_path), "")
    original.stop()

    heir.stop()
    copy_and_adopt(binary, heir, rival.data)
    heir.start()
    eventually(heir.serves, "the member")
    rival.start()
    assert rival.wait() == 1 and f"has run at {heir.address} with another copy" in rival.log()
    eventually(lambda: listed(binary, cluster).get(heir.address), "the member")


def test_a_node_says_that_it_is_not_reached_where_it_advertises(cluster):
    node, typo = cluster.followers()[0], cluster.reserve_address()
    node.stop()
    set_flag(node, "--peers", None)
    set_flag(node, "--join", cluster.leader().address)
    set_flag(node, "--advertise", typo)
    node.start()
    advice = f"at {typo}. If they run, they do not reach it at that address"
    eventually(lambda: advice in node.log(), "the warning")
    assert advice in node.status()["waiting"]
    node.stop()
    set_flag(node, "--advertise", None)
    node.start()
    await_whole(cluster)

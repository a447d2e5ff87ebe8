"""`tideline proxy`: its ports, and what its clients keep when a node or the proxy fails."""

import subprocess
import time

import pytest

import pg
import web
from cluster import address_of, eventually, reserve_port
from rpc import PATIENCE_S, RpcError
from test_membership import Operator

CATALOG = (
    "CREATE TIME DOMAIN n (TYPE COUNTER)",
    "CREATE COLLECTION held (TIME DOMAIN n, UPPER 1000)",
    "CREATE COLLECTION watched (TIME DOMAIN n, UPPER 1)",
)


@pytest.fixture
def run(binary):
    def tideline(*words):
        done = subprocess.run([binary, *words], capture_output=True, text=True, timeout=PATIENCE_S)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return tideline


@pytest.fixture
def proxy(node, make_proxy):
    return make_proxy(node.address).start().linked()


def await_waiting(proxy, words):
    eventually(lambda: words in (proxy.status()["waiting"] or "") and words in proxy.log(), words)
    assert not proxy.status()["serves"] and web.get(proxy, "/health").status == 503


def test_both_ports_serve_through_any_one_node(cluster, make_proxy, pg_connect, run):
    proxy = make_proxy(cluster.followers()[0].address).start().linked()
    with proxy.connect() as connection:
        connection.sql(*CATALOG)
    assert pg_connect(proxy).query("SHOW TIME DOMAINS LIKE 'n'").value == "n"
    assert "watched" in run("sql", "--connect", proxy.address, "-c", "SHOW COLLECTIONS")

    status, leader = proxy.status(), cluster.leader().status()
    assert (status["role"], status["members"], status["waiting"]) == ("proxy", [], None)
    assert (status["leader"], status["cluster"]) == (leader["address"], leader["cluster"])
    assert "proxy" in run("status", "--connect", proxy.address)


def test_history_and_long_answers_pass_through(proxy, pg_connect):
    names = [f"s.c{i:05}_{'x' * 100}" for i in range(6000)]
    with proxy.connect() as connection:
        connection.sql(*CATALOG, "CREATE HOLD backup ON held")
        web.run_all(connection, (f"CREATE COLLECTION {name} (TIME DOMAIN n)" for name in names))
        show = "SHOW COLLECTIONS LIKE 's.%'"
        assert [row["name"] for row in connection.sql(show)] == names
        assert [row[0] for row in pg_connect(proxy).sql(show)] == names
        connection.sql("DROP HOLD backup")
        query = "SELECT name FROM history.holds WHERE name = 'backup'"
        assert eventually(lambda: connection.sql(query))[0] == {"name": "backup"}
        assert pg_connect(proxy).sql(query)[0] == ["backup"]


@pytest.mark.parametrize("fault, cure", [("kill", "start"), ("pause", "resume")])
def test_a_session_outlives_each_node(make_cluster, make_proxy, pg_connect, fault, cure):
    cluster = make_cluster(flags=()).start()
    proxy = make_proxy(cluster.connect_flag).start().linked()
    with proxy.connect() as writer, proxy.connect() as watcher:
        writer.sql(*CATALOG)
        watcher.call("watch", ["watched"])
        reader, subscriber = pg_connect(proxy), pg_connect(proxy)
        assert reader.sql("BEGIN ACQUIRE READ HOLDS (held); SELECT ts() FROM held")[0][0] == "0"
        subscriber.ask(pg.query("SUBSCRIBE TO watched"), until="D")

        # Each node fails while it leads.
        for upper, node in enumerate(cluster.nodes, 2):
            if cluster.leader() is not node:
                eventually(lambda: transfer(writer, node), "a transfer")
            eventually(lambda: proxy.status()["leader"] == node.address)
            getattr(node, fault)()
            began = time.monotonic()
            writer.call("next", None, 1)
            assert time.monotonic() - began < 2

            writer.sql(f"SELECT finalize({upper}, 'n')", f"ADVANCE COLLECTION watched TO {upper}")
            while watcher.notification()[1][0]["upper"][1] != upper:
                pass
            while str(upper).encode() not in subscriber.read(until="DE").one("D"):
                pass
            answer = reader.query("SELECT ts() FROM held")
            assert (answer.value, answer.one("Z"), writer.since("held")) == ("0", "T", 0)
            getattr(node, cure)()
            eventually(lambda: node.status()["serves"])
    assert web.Metrics(proxy)("gateway_resumed_sessions_total") >= 4 * 3


def transfer(connection, node):
    try:
        connection.sql(f"ALTER CLUSTER TRANSFER LEADER TO '{node.address}'")
    except RpcError:
        pass  # it is still catching up
    return node.status()["role"] == "leader"


def test_libtideline_stays_with_it(binary, make_cluster, make_proxy):
    cluster = make_cluster(flags=()).start()
    proxy = make_proxy(cluster.connect_flag).start().linked()
    command = [binary, "sql", "--connect", proxy.address, "--format", "csv"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as shell:

        def ask():
            before = web.Metrics(proxy)("requests_total", kind="next")
            print("SELECT next_ts();", file=shell.stdin, flush=True)
            assert shell.stdout.readline() and shell.stdout.readline()
            assert web.Metrics(proxy)("requests_total", kind="next") > before

        ask()
        for fault, cure in ("pause", "resume"), ("pause", "resume"), ("kill", "start"):
            leader = cluster.leader()
            getattr(leader, fault)()
            ask()
            ask()
            getattr(leader, cure)()
            eventually(lambda: leader.status()["serves"])
    assert shell.returncode == 0


def test_it_follows_a_cluster_whose_members_are_all_replaced(
    binary, cluster, make_proxy, pg_connect, tmp_path
):
    operator = Operator(binary, cluster, tmp_path)
    proxy = make_proxy(cluster.connect_flag).start().linked()
    client = pg_connect(proxy)
    client.sql("CREATE TEMPORARY TIMELINE mine")
    for founder in list(cluster.nodes):
        operator.join(cluster.leader())
        operator.run("member", "remove", founder.address)
        founder.stop()
        client.sql("SELECT ts('mine')")
    cluster.leader().kill()
    cluster.leader()
    eventually(lambda: proxy.status()["leader"] == cluster.leader().address)
    client.sql("SELECT ts('mine')")


def test_a_frozen_proxys_holds_end_after_its_lease_and_the_grace(
    make_cluster, make_proxy, pg_connect
):
    lease_s, grace_s = 1.5, 1
    flags = "--election-timeout-ms", "100", "--hold-grace-ms", "1000"
    (node,) = make_cluster(1, flags).start().nodes
    proxy = make_proxy(node.address).start().linked()
    with node.connect() as connection:
        connection.sql(*CATALOG)
        reader = pg_connect(proxy)
        reader.sql("BEGIN ACQUIRE READ HOLDS (held); SELECT ts() FROM held")
        began = time.monotonic()
        proxy.pause()
        connection.sql("SELECT finalize(10, 'n')")
        eventually(lambda: connection.since("held") == 10, "the hold's end")
        assert time.monotonic() - began > lease_s + grace_s - 0.2  # from its last ping
    proxy.resume()
    assert "holds cannot be kept" in reader.read(until="E").one("E")["M"]
    assert pg_connect(proxy.linked()).query("SELECT ts() FROM held").value == "10"


def test_sigterm_answers_the_requests_under_way(node, proxy):
    with proxy.connect() as connection, proxy.connect() as latecomer:
        connection.sql(*CATALOG)
        before = web.Metrics(proxy)("requests_total", kind="catalog")
        node.pause()
        request = connection.send("sql", "CREATE TIMELINE made")
        eventually(lambda: web.Metrics(proxy)("requests_total", kind="catalog") > before)
        proxy.process.terminate()
        eventually(lambda: proxy.status()["waiting"] == "this proxy is stopping")
        with pytest.raises(RpcError, match="not_leader.*stopping") as refusal:
            latecomer.call("ping")
        assert refusal.value.details.get("leader") is None
        node.resume()
        connection.result(request)
    assert proxy.wait() == 0, proxy.log()


def test_metrics_count_a_request_once(make_cluster, make_proxy):
    cluster = web.with_http(make_cluster())
    proxy = make_proxy(cluster.connect_flag).start().linked()
    everyone = [*cluster.nodes, proxy]
    for calls, gateway in enumerate(everyone, 1):
        with gateway.connect() as connection:
            for _ in range(calls):
                connection.call("next", None, 1)
                connection.sql("SELECT name FROM history.holds")
                with pytest.raises(RpcError, match="unknown_object"):
                    connection.sql("DROP TIMELINE missing")
    pages = [web.Metrics(gateway) for gateway in everyone]
    for kind in "next", "history":
        assert [page("requests_total", kind=kind) for page in pages] == [1, 2, 3, 4]
    assert [page("errors_total", code="unknown_object") for page in pages] == [1, 2, 3, 4]
    assert [page("gateway_linked") for page in pages] == [1, 1, 1, 1]
    assert web.Metrics(cluster.leader())("executed_requests_total", kind="next") == 10
    assert pages[-1]("gateway_links_total") == 1 and pages[-1]("is_leader") is None
    assert pages[-1]("gateway_forwarded_requests_total") >= 8
    subprocess.run(["promtool", "check", "metrics"], input=pages[-1].text, text=True, check=True)
    assert web.get(proxy, "/leader").status == 404


def test_it_is_ready_only_with_a_link(node, proxy):
    assert web.get(proxy, "/health").status == 200
    node.pause()
    eventually(lambda: web.get(proxy, "/health").status == 503)
    assert web.Metrics(proxy)("gateway_linked") == 0
    node.resume()
    eventually(lambda: web.get(proxy, "/health").status == 200)


def test_a_dead_address_is_named(make_proxy, pg_dial):
    with reserve_port() as dead:
        proxy = make_proxy(address_of(dead)).start()
        await_waiting(proxy, "refused")
        assert address_of(dead) in proxy.status()["waiting"]
        with proxy.connect() as connection, pytest.raises(RpcError, match="not_leader.*refused"):
            connection.call("ping")
        client = pg_dial(proxy)
        client.ask(pg.startup())
        assert client.settings["in_hot_standby"] == "on"


def test_a_port_of_another_kind_is_named(make_cluster, make_proxy):
    (node,) = web.with_http(make_cluster(1, pg=True)).nodes
    other = make_proxy(node.address).start()
    proxies = [make_proxy(to).start() for to in (node.pg_address, node.http_address, other.address)]
    for proxy in proxies:
        await_waiting(proxy, "it must be a node's --listen address")


def test_it_keeps_to_the_cluster_that_is_named(node, make_cluster, make_proxy):
    (other,) = make_cluster(1).start().nodes
    named = "--cluster", node.status()["cluster"]
    await_waiting(make_proxy(other.address, *named).start(), "not of cluster")
    both = make_proxy(f"{other.address},{node.address}", *named).start().linked()
    assert both.status()["leader"] == node.address


def test_it_keeps_to_the_first_cluster_that_it_meets(node, make_cluster, make_proxy):
    other = make_cluster(1)
    proxy = make_proxy(f"{node.address},{other.connect_flag}").start().linked()
    other.start()
    node.kill()
    await_waiting(proxy, "not of cluster")


def test_it_follows_a_restore_which_ends_its_sessions(
    node, make_cluster, make_proxy, pg_connect, run, tmp_path
):
    restored = make_cluster(1)
    proxy = make_proxy(f"{node.address},{restored.connect_flag}").start().linked()
    old = pg_connect(proxy)
    run("backup", tmp_path / "backup", "--connect", proxy.address)
    issued = int(old.query("SELECT next_ts()").value)
    node.kill()
    run("restore", tmp_path / "backup", "--data", restored.nodes[0].data)
    restored.start()
    assert "has been restored" in old.read(until="E").one("E")["M"]
    assert proxy.linked().status()["cluster"] == restored.nodes[0].status()["cluster"]
    assert int(pg_connect(proxy).query("SELECT next_ts()").value) > issued


def test_it_refuses_a_cluster_that_was_rolled_back(node, proxy, run):
    def sh(line):
        subprocess.run(line, shell=True, cwd=node.data.parent, check=True)

    node.pause()
    sh("cp -a data copy")
    node.resume()
    with proxy.linked().connect() as connection:
        connection.sql(*CATALOG, *(f"CREATE TIMELINE t{i}" for i in range(20)))
        node.kill()
        sh("rm -r data && mv copy data")
        run("adopt", "--data", node.data)
        node.start()
        await_waiting(proxy, "rolled back")
        with pytest.raises(RpcError, match="unavailable.*rolled back"):
            connection.call("next", None, 1)


def test_status_shows_a_proxy_beside_the_members(binary, cluster, make_proxy):
    nodes = [node.address for node in cluster.nodes]
    proxy = make_proxy(",".join(nodes)).start().linked()
    assert "the metrics are at" in proxy.log() and "status page" not in proxy.log()
    for given in [proxy.address, nodes[0]], [nodes[0], proxy.address]:
        command = [binary, "status", "--connect", ",".join(given), "--format", "csv"]
        _, *rows = subprocess.check_output(command, text=True).splitlines()
        assert sorted(row.split(",")[0] for row in rows) == sorted([*nodes, proxy.address])

"""The HTTP port: metrics, alert rules, health checks, logins and limits."""

import contextlib
import json
import pathlib
import re
import socket
import subprocess

import pytest
from certificates import Authority
from cluster import eventually
from rpc import PATIENCE_S, RpcError
from web import AWKWARD, Metrics, ask, basic, catalog, connect, get, program, quoted, run_all
from web import with_http

ROOT = pathlib.Path(__file__).resolve().parents[2]
STEPS = "CREATE TIME DOMAIN steps (TYPE COUNTER)", "SET timeline = steps"


@pytest.fixture
def node(make_cluster):
    return with_http(make_cluster(1)).nodes[0]


@pytest.fixture
def troubled(node):
    """A node with one of each thing that is watched."""
    with node.connect() as client, node.connect() as writer:
        client.sql(
            f"CREATE COLLECTION {quoted(AWKWARD)} (SINCE now() - '2h', UPPER now() - '1h',"
            " RETAIN HISTORY FOREVER)",
            f"CREATE HOLD {quoted(AWKWARD)} ON ({quoted(AWKWARD)}) AT EARLIEST",
            *STEPS,
            "CREATE COLLECTION held (TIME DOMAIN steps, UPPER 21)",
            "CREATE COLLECTION stalled (TIME DOMAIN steps, UPPER 31)",
            "CREATE COLLECTION done (TIME DOMAIN steps, UPPER 1)",
            "CLOSE COLLECTION done",
            "CREATE COLLECTION tracked (TIME DOMAIN steps, UPPER AUTO)",
            "CREATE COLLECTION prompt (TIME DOMAIN steps, UPPER AUTO)",
            "SELECT finalize(20)",
            "CREATE HOLD backup ON (held) AT 20",
            "SELECT finalize(49)",
        )
        writer.sql("SELECT next_ts() FOR tracked")
        client.sql("SELECT finalize(90)", "ADVANCE COLLECTION held THROUGH 90")
        assert Metrics(node)("orphaned_writes") == 0
    eventually(lambda: Metrics(node)("orphaned_writes") == 1)
    return node


def promtool(*arguments, text=None):
    command = [program("promtool"), *arguments]
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr


def raw(node):
    host, port = node.http_address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), PATIENCE_S)


def read_to_end(stream):
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while more := stream.recv(1 << 16):
            data += more
    return data


def test_the_metrics_tell_what_is_wrong(troubled):
    eventually(lambda: Metrics(troubled)("collection_since_ticks", collection="held") == 20)
    metrics = Metrics(troubled)
    promtool("check", "metrics", text=metrics.text)
    lags = {"held": 0, "stalled": 60, "tracked": 41, "prompt": 0, "done": None}
    assert {name: metrics("collection_lag_ticks", collection=name) for name in lags} == lags
    assert metrics("oracle_ticks", domain="steps") == 90
    assert metrics("collection_upper_ticks", collection="prompt") == 91
    assert metrics("collection_held_back_ticks", collection="held") == 70
    assert metrics("collection_held_back_ticks", collection="stalled") == 0
    assert metrics("collection_lag_seconds", collection="stalled") is None
    assert 3600 <= metrics("collection_lag_seconds", collection=AWKWARD) < 3900
    assert 7200 <= metrics("hold_lag_seconds", name=AWKWARD) < 7500
    assert metrics("hold_age_seconds", name="backup", kind="named") < 300
    totals = "is_leader", "collections", "named_holds", "open_writes", "time_domains"
    assert [metrics(name) for name in totals] == [1, 6, 2, 1, 2]


def test_the_page_blames_what_explain_compaction_does(troubled):
    with troubled.connect() as client:
        collections = catalog(troubled)["domains"][1]["collections"]
        assert len(collections) == 5
        for collection in collections:
            first = client.sql(f"EXPLAIN COMPACTION FOR {collection['name']}")[0]
            limit = {**collection["limit"], "ts": int(collection["limit"]["ticks"])}
            assert all(limit[key] == first[key] for key in ("kind", "name", "holder", "ts"))


def test_the_rules_and_the_manual_name_what_is_exported(troubled, make_cluster, tmp_path):
    def names(path):
        return set(re.findall(r"\btideline_(\w+)", (ROOT / path).read_text()))

    (secure,) = with_http(Authority(tmp_path / "authority").secure(make_cluster(1))).nodes
    exported = {*Metrics(troubled).samples, *Metrics(secure).samples}
    assert set() < names("packaging/monitoring/alerts.yml") <= exported
    assert names("docs/monitoring.md") == exported


def test_each_alert_fires_and_stays_quiet():
    promtool("check", "rules", "--lint-fatal", ROOT / "packaging/monitoring/alerts.yml")
    promtool("test", "rules", ROOT / "packaging/monitoring/alerts_test.yml")


def test_requests_and_errors_are_counted(node):
    with node.connect() as client:
        client.sql(*["SELECT ts()"] * 3, "SELECT next_ts()")
        with pytest.raises(RpcError):
            client.sql("DROP HOLD nothing")
    metrics = Metrics(node)
    assert [metrics("requests_total", kind=kind) for kind in ("ts", "next", "catalog")] == [3, 1, 1]
    assert metrics("errors_total", code="unknown_object") == 1


def test_the_worst_of_many_collections_show(node):
    def create(name, options):
        return f"CREATE COLLECTION {name} (TIME DOMAIN steps, {options})"

    with node.connect() as client:
        client.sql(*STEPS, "CREATE COLLECTION lonely", "SELECT finalize(500)")
        run_all(client, [create(f"a{i}", "UPPER 501, RETAIN HISTORY FOREVER") for i in range(400)])
        run_all(client, [create(f"b{i}", f"UPPER {401 + i % 100}") for i in range(1000)])
        client.sql(
            create("stalled", "SINCE 5, UPPER 8"),
            create("held", "SINCE 9, UPPER 10"),
            "CREATE HOLD forgotten ON (held) AT 9",
            "ADVANCE COLLECTION held THROUGH 500",
        )
    metrics = Metrics(node)
    assert len(metrics.samples["collection_since_ticks"]) == 300
    assert metrics("collections_omitted", domain="steps") == 1402 - 299
    assert metrics("collection_lag_ticks", collection="stalled") == 493
    assert metrics("collection_held_back_ticks", collection="held") == 491
    assert metrics("collection_lag_ticks", collection="lonely") is not None
    lags = [v for of, v in metrics.samples["collection_lag_ticks"] if of["collection"] < "c"]
    assert sorted(lags, reverse=True) == [100 - i // 10 for i in range(297)]


def test_only_a_leader_with_a_majority_says_that_it_leads(make_cluster):
    cluster = with_http(make_cluster())
    leader, followers = cluster.leader(), cluster.followers()
    eventually(lambda: get(leader, "/leader").status == 200)
    assert [get(node, "/leader").status for node in followers] == [503, 503]
    assert [get(node, "/health").status for node in cluster.nodes] == [200] * 3
    metrics = Metrics(followers[0])
    promtool("check", "metrics", text=metrics.text)
    assert [metrics(name) for name in ("is_leader", "has_leader", "sessions")] == [0, 1, None]

    followers[0].pause()
    eventually(lambda: Metrics(leader)("member_reachable", member=followers[0].address) == 0)
    assert Metrics(leader)("member_reachable", member=leader.address) == 1
    followers[1].pause()
    with raw(leader) as impatient:
        impatient.sendall(b"GET /leader HTTP/1.1\r\n\r\n" * 2)
    assert get(leader, "/leader").status == 503  # asked before it can have noticed
    eventually(lambda: get(leader, "/health").status == 503)
    for node in followers:
        node.resume()
    eventually(lambda: sorted(get(n, "/leader").status for n in cluster.nodes) == [200, 503, 503])


def test_with_a_password_only_the_checks_are_open(make_cluster):
    node = with_http(make_cluster(1, ("--admin-password", "root: é"))).nodes[0]
    assert [get(node, path).status for path in ("/health", "/leader")] == [200, 200]

    def status(authorization, path="/metrics"):
        return get(node, path, authorization=authorization).status

    with node.connect() as admin:
        admin.call("hello", {"user": "admin", "password": "root: é"})
        admin.sql("CREATE ROLE watcher PASSWORD 'look'")
        for path in "/", "/main.js", "/status.json", "/metrics":
            assert get(node, path).headers["WWW-Authenticate"].startswith("Basic ")
            assert [status(None, path), status(basic("watcher", "look"), path)] == [401, 200]
        assert status(basic("admin", "root: é")) == 200
        malformed = ["", "Basic", "Basic ====", "Basic !!!!", "Basic YWRtaW4=", "Bearer abcd"]
        wrong = [basic("admin", "look"), basic("admin", ""), basic("nobody", "look"), basic("", "")]
        assert {status(header) for header in malformed + wrong} == {401}
        admin.sql("DROP ROLE watcher")
        assert status(basic("watcher", "look")) == 401
    assert "root: é" not in node.log()


def test_methods_paths_and_headers(node):
    with connect(node) as connection:
        head = ask(connection, "/", "HEAD")
        page = ask(connection, "/?from=here")
        assert int(head.headers["Content-Length"]) == len(page.text.encode())
        assert page.text == (ROOT / "node/monitor/page/index.html").read_text()
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert ask(connection, "/leader", "OPTIONS").status == 200
        assert ask(connection, "/metrics", "DELETE").status == 405
        assert ask(connection, "/nothing").status == 404
        assert json.loads(ask(connection, "/status.json").text)["address"] == node.address


def test_bad_requests_are_refused(node):
    for request in [
        b"\x94\x00\x01\xa4ping\x90\r\n\r\n",
        b"GET /health HTTP/1.1\r\nX: " + b"x" * 40000,
        b"GET /" + b"x" * 40000,
        b"POST /health HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n",
    ]:
        with raw(node) as stream:
            stream.sendall(request)
            assert b" 200 " not in read_to_end(stream)
    assert get(node, "/health").status == 200


def test_pipelined_requests_are_all_answered(node):
    with raw(node) as stream:
        stream.sendall(b"GET /metrics HTTP/1.1\r\n\r\nGET /leader HTTP/1.1\r\n\r\n" * 10)
        stream.sendall(b"GET /health HTTP/1.1\r\nConnection: close\r\n\r\n")
        assert read_to_end(stream).count(b"HTTP/1.1 200 OK") == 21


def test_idle_connections_make_way(node):
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(raw(node)) for _ in range(60)]
        assert get(node, "/health").status == 200
        assert [read_to_end(stream) for stream in idle[:29]] == [b""] * 29
        idle[-1].sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert b" 200 " in read_to_end(idle[-1])
        node.stop()


def test_a_port_that_is_taken_is_named(node, binary, tmp_path):
    flags = "--data", tmp_path / "other", "--listen", "127.0.0.1:0", "--http", node.http_address
    result = subprocess.run([binary, "serve", *flags], capture_output=True, text=True, timeout=60)
    assert result.returncode != 0
    assert f"cannot listen on {node.http_address}" in result.stderr and "--http" in result.stderr


def test_under_tls_the_port_speaks_only_https(make_cluster, tmp_path):
    authority = Authority(tmp_path / "authority")
    node = with_http(authority.secure(make_cluster(1))).nodes[0]
    with node.connect() as client:
        run_all(client, [f"CREATE COLLECTION c{i}" for i in range(300)])
    with raw(node) as plain:
        plain.sendall(b"GET /health HTTP/1.1\r\n\r\n")
        assert read_to_end(plain).endswith(b"speaks only TLS: use https://\n")
    with raw(node) as cut_short:
        cut_short.sendall(b"\x16\x03\x01")
    with connect(node) as connection:
        assert [ask(connection, path).status for path in ("/", "/leader")] == [200, 200]
        assert 'collection="c299"' in ask(connection, "/metrics").text
    # This fails unless the node ends TLS properly before it closes.
    with node.tls.wrap_socket(
        raw(node), server_hostname="127.0.0.1", suppress_ragged_eofs=False
    ) as stream:
        stream.sendall(b"GET /metrics HTTP/1.1\r\n\r\n" * 3 + b"GET /leader HTTP/1.0\r\n\r\n")
        assert read_to_end(stream).count(b" 200 OK") == 4
    with raw(node):
        assert get(node, "/health").status == 200
        node.stop()

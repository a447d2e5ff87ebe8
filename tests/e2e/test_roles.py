"""Logins and privileges, over RPC, libtideline (through the shell) and psql."""

import base64
import contextlib
import hashlib
import hmac
import os
import shutil
import socket
import subprocess
import time

import psycopg
import pytest

import web
from cluster import eventually
from manual import example
from rpc import RpcError

ROOT = "root's secret"
FLAGS = ("--election-timeout-ms", "1000", "--admin-password", ROOT)


def login(node, user, password, **hello):
    connection = node.connect()
    try:
        connection.session = connection.call(
            "hello", {"user": user, "password": password, **hello}
        )["session"]
    except BaseException:
        connection.close()
        raise
    return connection


def node_of(cluster, role):
    """As Cluster.node(), where a login is needed."""

    def serving():
        for node in cluster.nodes:
            with contextlib.suppress(OSError, RpcError):
                if node.running and (status := node.status())["serves"] and status["role"] == role:
                    login(node, "admin", ROOT).close()
                    return node

    return eventually(serving, f"a {role}")


def leader_of(cluster):
    return node_of(cluster, "leader")


def start(make_cluster, size):
    cluster = make_cluster(size, FLAGS, pg=True)
    for node in cluster.nodes:
        node.start()
    return cluster


def denied(connection, statement):
    with pytest.raises(RpcError) as caught:
        connection.sql(statement)
    assert caught.value.code == "permission_denied", (statement, caught.value)
    return caught.value.message


def psql(node, user, password, *statements):
    host, port = node.pg_address.rsplit(":", 1)
    command = ["psql", "-XAtw", "-h", host, "-p", port, "-U", user]
    command += [word for statement in statements for word in ("-c", statement)]
    environment = {**os.environ, "PGPASSWORD": password}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)


@pytest.fixture
def guarded(request, make_cluster):
    role = getattr(request, "param", "leader")
    return node_of(start(make_cluster, 1 if role == "leader" else 2), role)


on_any_node = pytest.mark.parametrize("guarded", ["leader", "follower"], indirect=True)


@pytest.fixture
def admin(guarded):
    with login(guarded, "admin", ROOT) as connection:
        connection.sql(
            "CREATE TIME DOMAIN wal (TYPE PG_LSN)",
            "CREATE TIME DOMAIN sandbox (TYPE COUNTER)",
            "CREATE TIMELINE reports",
            "CREATE COLLECTION prod.orders (RETAIN HISTORY FOREVER)",
            "CREATE COLLECTION prod.ledger (UPPER AUTO)",
            "CREATE HOLD nightly ON (prod.orders) AT EARLIEST",
            "CREATE ROLE dev PASSWORD 'dev secret'",
            "GRANT ALL ON COLLECTION dev.* TO dev",
            "GRANT ALL ON TIME DOMAIN sandbox TO dev",
        )
        yield connection


@pytest.fixture
def dev(guarded, admin):
    with login(guarded, "dev", "dev secret") as connection:
        yield connection


@on_any_node
def test_only_status_needs_no_login(guarded, admin):
    with guarded.connect() as stranger:
        assert stranger.call("status")["serves"]
        for method, *params in [("ping",), ("ts", None), ("hello", {"lease_ms": 1000})]:
            with pytest.raises(RpcError, match="permission_denied: this cluster needs a login"):
                stranger.call(method, *params)
    for user, password in [("admin", "wrong"), ("dev", ROOT), ("dev", None), ("nobody", "x")]:
        with guarded.connect() as guesser:
            with pytest.raises(RpcError, match="is wrong, or there is no such role"):
                guesser.call("hello", {"user": user, "password": password})
            assert guesser.socket.recv(1) == b""
    assert "refused a login" in guarded.log()


def test_each_refusal_names_the_grant_that_lifts_it(admin, dev):
    write = admin.sql("SELECT next_ts() FOR prod.ledger")[0]["ts"]
    copy = "CREATE COLLECTION dev.copy (TIME DOMAIN wal)"
    assert "it needs GRANT USAGE ON TIME DOMAIN wal TO dev" in denied(dev, copy)
    admin.sql("GRANT USAGE ON TIME DOMAIN wal TO dev")
    dev.sql(copy)
    admin.sql("CREATE TIMELINE seen (POLICY applied)", "GRANT USAGE ON TIMELINE seen TO dev")
    for statement, needed in [
        ("SELECT next_ts()", "WRITE ON TIME DOMAIN mz_epoch_ms"),
        ("SELECT finalize(now())", "WRITE ON TIME DOMAIN mz_epoch_ms"),
        ("SELECT finalize(now(), 'seen')", "WRITE ON TIME DOMAIN mz_epoch_ms"),
        ("SELECT finalize(now(), 'reports')", "USAGE ON TIMELINE reports"),
        ("SET timeline = mz_temp, reports", "USAGE ON TIMELINE reports"),
        ("ADVANCE COLLECTION dev.copy TO '1/0'", "WRITE ON TIME DOMAIN wal"),
        ("ALTER COLLECTION dev.copy SET (SINCE '2/0')", "WRITE ON TIME DOMAIN wal"),
        ("CREATE COLLECTION dev.b (TIME DOMAIN wal, UPPER '3/0')", "WRITE ON TIME DOMAIN wal"),
        ("ADVANCE COLLECTION prod.orders TO now()", "ADVANCE ON COLLECTION prod.orders"),
        (f"FINISH WRITE {write}", "ADVANCE ON COLLECTION prod.ledger"),
        ("BIND 1::sandbox TO now()", "ADVANCE ON TIME DOMAIN mz_epoch_ms"),
        ("CREATE HOLD mine ON (prod.orders) AT EARLIEST", "HOLD ON COLLECTION prod.orders"),
        ("CREATE COLLECTION dev.v", "USAGE ON TIME DOMAIN mz_epoch_ms"),
        ("ALTER COLLECTION dev.v SET (INPUTS (prod.orders))", "HOLD ON COLLECTION prod.orders"),
        ("ALTER HOLD nightly SET (TTL '1h')", "MANAGE ON COLLECTION prod.orders"),
        ("ADVANCE HOLD nightly TO now()", "MANAGE ON COLLECTION prod.orders"),
        ("DROP HOLD nightly", "MANAGE ON COLLECTION prod.orders"),
        ("ALTER COLLECTION prod.orders SET (INPUTS ())", "MANAGE ON COLLECTION prod.orders"),
        ("CLOSE COLLECTION prod.orders", "ADVANCE ON COLLECTION prod.orders"),
        ("DROP COLLECTION prod.orders CASCADE", "MANAGE ON COLLECTION prod.orders"),
        ("CREATE COLLECTION prod.new (TIME DOMAIN wal)", "MANAGE ON COLLECTION prod.new"),
        ("CREATE CONSTANT COLLECTION one", "MANAGE ON COLLECTION one"),
        ("CREATE TIMELINE shared", "MANAGE ON TIMELINE shared"),
        ("ALTER TIMELINE reports SET (READ HOLDS off)", "MANAGE ON TIMELINE reports"),
        ("DROP TIMELINE reports", "MANAGE ON TIMELINE reports"),
        ("CREATE TIME DOMAIN other (TYPE COUNTER)", "MANAGE ON TIME DOMAIN other"),
        ("DROP TIME DOMAIN wal CASCADE", "MANAGE ON TIME DOMAIN wal"),
        ("CREATE ROLE friend PASSWORD 'x'", "ADMIN ON CLUSTER"),
        ("ALTER ROLE friend PASSWORD 'y'", "ADMIN ON CLUSTER"),
        ("GRANT ALL ON CLUSTER TO friend", "ADMIN ON CLUSTER"),
        ("DROP ROLE friend", "ADMIN ON CLUSTER"),
    ]:
        assert denied(dev, statement).endswith(f"it needs GRANT {needed} TO dev"), statement
        admin.sql(f"GRANT {needed} TO dev")
        dev.sql(statement, "RESET ALL")
        admin.sql(f"REVOKE {needed} FROM dev")
    members = [f"ALTER CLUSTER {verb} MEMBER '127.0.0.1:1'" for verb in ("ADD", "DROP")]
    for statement in "BACKUP", "ALTER CLUSTER TRANSFER LEADER", *members:
        assert "ADMIN ON CLUSTER" in denied(dev, statement)


@on_any_node
def test_a_role_reads_anything_and_keeps_what_is_its_own(admin, dev):
    dev.sql(
        "CREATE TEMPORARY TIMELINE mine",
        "SET timeline = mine",
        "SELECT ts() FROM prod.ledger",
        "SELECT finalize(now())",
        "CREATE COLLECTION anywhere (TIME DOMAIN sandbox, UPPER AUTO)",
        "SELECT next_ts(1, 'sandbox') FOR anywhere",
    )
    admin.sql("GRANT HOLD ON COLLECTION prod.* TO dev")
    dev.sql("CREATE HOLD mine ON (prod.orders) AT EARLIEST", "DROP HOLD mine")
    denied(dev, "DROP HOLD nightly")
    with pytest.raises(RpcError, match="a session keeps its role"):
        dev.call("hello", {"user": "admin", "password": ROOT})
    assert {row["role"] for row in admin.sql("SHOW SESSIONS")} == {"admin", "dev"}
    assert [list(row.values()) for row in dev.sql("SHOW ROLES")] == [
        ["dev", "COLLECTION", "dev.*", "ADVANCE, HOLD, MANAGE"],
        ["dev", "COLLECTION", "prod.*", "HOLD"],
        ["dev", "TIME DOMAIN", "sandbox", "WRITE, ADVANCE, USAGE, HOLD, MANAGE"],
    ]


@on_any_node
def test_a_session_cannot_be_taken_over_by_another_role(guarded, admin):
    with login(guarded, "admin", ROOT, lease_ms=60000) as holder:
        resume = {"session": holder.session, "attempt": 1, "state": holder.state}
        with pytest.raises(RpcError, match="is of another role"):
            login(guarded, "dev", "dev secret", lease_ms=60000, resume=resume)
        holder.call("bye")


@on_any_node
def test_a_new_password_and_a_drop_shut_a_role_out(guarded, admin, dev):
    dev.sql("ALTER ROLE dev PASSWORD 'newer'")
    with pytest.raises(RpcError, match="is wrong"):
        login(guarded, "dev", "dev secret")
    login(guarded, "dev", "newer").close()
    dev.send("read", ["prod.orders"])
    admin.sql("DROP ROLE dev")
    with pytest.raises(ConnectionError):
        dev.call("ping")
    with pytest.raises(RpcError, match="is wrong"):
        login(guarded, "dev", "newer")
    denied(admin, "DROP ROLE admin")


def test_no_secret_is_shown_logged_or_stored(guarded, admin):
    shown = [admin.sql(f"SHOW {what}") for what in ("ROLES", "SESSIONS", "ALL")]
    spellings = ["dev secret", "'dev'secret'", "'secret", '"secret"', "1secret", "$secret"]
    spellings += ["E'secret'", "= 'secret'", "$$secret$$"]
    spellings += ["'SCRAM-SHA-256$secret'", f"'{'secret' * 200}'"]
    for wrong in "'dev secret'", *(f"PASSWORD {spelling}" for spelling in spellings):
        with pytest.raises(RpcError) as caught:
            admin.sql(f"CREATE ROLE other {wrong}")
        shown.append(caught.value.message)
        refusal = psql(guarded, "admin", ROOT, f"CREATE ROLE other {wrong}").stderr
        shown.append(refusal.splitlines()[0])  # psql itself shows the statement below that
    assert psql(guarded, "dev secret", "dev secret", "SELECT 1").returncode != 0
    assert "secret" not in repr(shown) + guarded.log() and "$4096:" not in repr(shown)
    stored = (guarded.data / "raft.mdb").read_bytes()
    assert b"SCRAM-SHA-256$4096:" in stored and b"secret" not in stored


def test_a_verifier_made_elsewhere_stands_for_its_password(guarded, admin):
    salted = hashlib.pbkdf2_hmac("sha256", "pässword".encode(), b"pepper", 5000)
    stored = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server = hmac.digest(salted, b"Server Key", "sha256")
    parts = [base64.b64encode(part).decode() for part in (b"pepper", stored, server)]
    admin.sql("CREATE ROLE hashed PASSWORD 'SCRAM-SHA-256$5000:{}${}:{}'".format(*parts))
    login(guarded, "hashed", "pässword").close()
    assert psql(guarded, "hashed", "pässword", "SELECT 1").stdout == "1\n"
    for bad in "", "SCRAM-SHA-256$99999999:{}${}:{}".format(*parts):
        with pytest.raises(RpcError, match="invalid_argument"):
            admin.sql(f"CREATE ROLE other PASSWORD '{bad}'")


def test_a_role_needs_an_admin_password(node):
    with login(node, "anyone", "anything") as anyone:
        assert "--admin-password-file" in denied(anyone, "CREATE ROLE dev PASSWORD 'x'")


def test_once_a_role_exists_every_client_logs_in(make_cluster):
    cluster = make_cluster(1, pg=True)
    (node,) = cluster.nodes
    node.command += ["--admin-password", ROOT]
    with login(leader_of(web.with_http(cluster)), "admin", ROOT) as admin:
        admin.sql("CREATE ROLE dev PASSWORD 'x'")
    node.stop()
    node.command = [word for word in node.command if word not in ("--admin-password", ROOT)]
    node.start()
    eventually(lambda: "no one can as admin" in node.log())
    with login(node, "dev", "x") as dev:
        denied(dev, "SELECT next_ts()")
    with node.connect() as nobody:
        denied(nobody, "SELECT ts()")
        denied(nobody, "SELECT * FROM history.holds")
    for user in "dve", "admin":
        with pytest.raises(RpcError, match="permission_denied"):
            login(node, user, "x")
        assert "authentication failed" in psql(node, user, "x", "SELECT ts()").stderr
    assert web.get(node, "/metrics").status == 401


def test_a_new_role_owns_nothing_of_a_dropped_one_of_its_name(guarded, admin):
    grant = "GRANT HOLD ON CLUSTER TO twice"
    admin.sql("CREATE COLLECTION held", "CREATE ROLE twice PASSWORD 'x'", grant)
    with login(guarded, "twice", "x", lease_ms=60000) as first:
        first.sql("CREATE HOLD kept ON (held) NOWAIT")
    admin.sql("DROP ROLE twice", "CREATE ROLE twice PASSWORD 'y'", grant)
    with login(guarded, "twice", "y") as second:
        denied(second, "DROP HOLD kept")
    resume = {"session": first.session, "attempt": 1, "state": first.state}
    with pytest.raises(RpcError, match="of another role"):
        login(guarded, "twice", "y", lease_ms=60000, resume=resume)


def test_roles_hold_on_every_node_and_through_a_failover(make_cluster, binary):
    cluster = start(make_cluster, 3)
    first = leader_of(cluster)
    with login(first, "admin", ROOT) as admin:
        admin.sql(
            "CREATE ROLE app PASSWORD 'app secret'",
            "CREATE COLLECTION a",
            "CREATE HOLD theirs ON (a) AT EARLIEST",
            "GRANT HOLD ON COLLECTION a TO app",
        )
    for node in cluster.nodes:
        eventually(lambda: psql(node, "app", "app secret", "SELECT 1").stdout == "1\n")
        for user in "app", "nobody":
            refusal = psql(node, user, "wrong", "SELECT 1").stderr
            assert f'password authentication failed for user "{user}"' in refusal
    assert "it needs GRANT WRITE" in psql(first, "app", "app secret", "SELECT next_ts()").stderr

    def shell(password, statement):
        return subprocess.run(
            [binary, "sql", "--connect", cluster.connect_flag, "-c", statement],
            env={**os.environ, "TIDELINE_USER": "app", "TIDELINE_PASSWORD": password},
            capture_output=True,
            text=True,
            timeout=60,
        )

    assert shell("app secret", "CREATE HOLD ours ON (a) AT EARLIEST").returncode == 0
    first.kill()
    assert shell("app secret", "DROP HOLD ours").returncode == 0
    assert "it needs GRANT MANAGE" in shell("app secret", "DROP HOLD theirs").stderr
    wrong = shell("wrong", "SELECT 1")
    assert wrong.returncode == 1 and "is wrong" in wrong.stderr


def test_the_manuals_roles(guarded):
    with login(guarded, "admin", ROOT) as admin:
        rows = admin.sql(*example("docs/roles.md", "CREATE ROLE orders_service").split(";")[:-1])
        assert {row["name"] for row in rows} == {"orders_service", "dev"}
        admin.sql("CREATE COLLECTION prod.orders")
    production = (
        "SELECT next_ts()",
        "ADVANCE COLLECTION prod.orders THROUGH ts()",
        "CREATE HOLD audit ON (prod.orders) AT EARLIEST",
    )
    with login(guarded, "orders_service", "change me") as service:
        service.sql(*production)
        with login(guarded, "dev", "change me too") as dev:
            dev.sql("SELECT ts() FROM prod.orders NOWAIT", "SELECT next_ts(1, 'sandbox')")
            for statement in *production[:2], "DROP HOLD audit":
                denied(dev, statement)
        service.sql("DROP HOLD audit")


@pytest.mark.parametrize("prod_exists", [True, False])
def test_the_manuals_dev_role_cannot_get_in_productions_way(guarded, prod_exists):
    with login(guarded, "admin", ROOT) as admin:
        admin.sql(*example("docs/roles.md", "CREATE ROLE orders_service").split(";")[:-1])
        if prod_exists:
            admin.sql("CREATE COLLECTION prod.orders (UPPER AUTO)")
        with login(guarded, "dev", "change me too") as dev:
            for statement, needed in [
                ("CREATE COLLECTION prod.x (TIME DOMAIN sandbox)", "MANAGE ON COLLECTION prod.x"),
                ("CREATE CONSTANT COLLECTION prod.x", "MANAGE ON COLLECTION prod.x"),
                ("CREATE COLLECTION dev.x", "USAGE ON TIME DOMAIN mz_epoch_ms"),
            ]:
                assert f"it needs GRANT {needed} TO dev" in denied(dev, statement)
            for name in "dev.x", "scratch.x", "scratch.y", "x":
                dev.sql(f"CREATE COLLECTION {name} (TIME DOMAIN sandbox)")
            dev.sql("CREATE CONSTANT COLLECTION dev.k")
        admin.sql("CREATE COLLECTION IF NOT EXISTS prod.orders (UPPER AUTO)")
        admin.sql("CREATE TIMELINE production (POLICY fast)", "SET timeline = production")
        (read,) = admin.sql("SELECT ts() FROM prod.*")
        eventually(lambda: admin.since("prod.orders") > read["ts"], "production to compact")


def test_a_schema_with_a_collection_in_anothers_domain_is_not_free(admin, dev):
    denied(dev, "CREATE COLLECTION prod.x (TIME DOMAIN sandbox)")
    admin.sql("GRANT MANAGE ON TIME DOMAIN mz_epoch_ms TO dev")
    dev.sql("CREATE COLLECTION prod.x (TIME DOMAIN sandbox)")


@on_any_node
def test_a_role_drops_only_its_own_sessions(guarded, admin, dev):
    for hello in {}, {"lease_ms": 60_000}:
        with login(guarded, "admin", ROOT, **hello) as others:
            assert "GRANT ADMIN ON CLUSTER" in denied(dev, f"DROP SESSION {others.session}")
            others.call("ping")
        for dropper in dev, admin:
            with login(guarded, "dev", "dev secret", **hello) as own:
                dropper.sql(f"DROP SESSION {own.session}")
                with pytest.raises(ConnectionError):
                    own.read_message()


@on_any_node
def test_a_role_terminates_no_other_roles_backend(guarded, admin):
    def connect(user, password):
        url = f"postgresql://{guarded.pg_address}/tideline"
        return psycopg.connect(url, user=user, password=password, autocommit=True)

    with connect("admin", ROOT) as root, connect("dev", "dev secret") as dev:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            dev.execute(f"SELECT pg_terminate_backend({root.info.backend_pid})")
        assert root.execute(f"SELECT pg_terminate_backend({dev.info.backend_pid})").fetchone()[0]
        with pytest.raises(psycopg.OperationalError, match="has been dropped"):
            dev.execute("SELECT 1")


@on_any_node
def test_a_resumed_session_has_the_grants_of_the_moment(guarded, admin):
    admin.sql("GRANT USAGE ON TIMELINE reports TO dev")
    with login(guarded, "dev", "dev secret", lease_ms=60000) as first:
        first.sql("SET timeline = reports", "SELECT ts()")
    admin.sql("REVOKE USAGE ON TIMELINE reports FROM dev")
    resume = {"session": first.session, "attempt": 1, "state": first.state}
    with login(guarded, "dev", "dev secret", lease_ms=60000, resume=resume) as second:
        for statement in "SELECT ts()", "SELECT ts() FROM prod.ledger", "SELECT finalize(now())":
            assert "USAGE ON TIMELINE reports" in denied(second, statement)


@pytest.mark.parametrize("lease_ms", [0, 60000])
@on_any_node
def test_a_role_cannot_use_up_the_tokens_of_another(guarded, admin, dev, lease_ms):
    dev.sql("CREATE COLLECTION dev.w (TIME DOMAIN sandbox, UPPER AUTO)")

    def write(writer, session):
        return writer.call("next", "sandbox", 1, {"writing": ["dev.w"], "token": [session, 1]})

    with login(guarded, "admin", ROOT, **({"lease_ms": lease_ms} if lease_ms else {})) as other:
        for session in other.session, other.session + 1:
            with pytest.raises(RpcError, match='is not of role "dev"'):
                write(dev, session)
        other.call("next", None, 1, {"writing": ["prod.ledger"], "token": 1})
        with pytest.raises(RpcError, match="ADVANCE ON COLLECTION prod.ledger"):
            dev.call("finish", None, {"token": [other.session, 1]})
    with login(guarded, "dev", "dev secret") as later:
        assert write(later, dev.session) == write(dev, dev.session)


def test_a_grant_can_be_revoked_when_a_time_domain_has_taken_its_name(admin):
    before = admin.sql("SHOW ROLES")
    admin.sql("GRANT USAGE ON TIMELINE x TO dev", "CREATE TIME DOMAIN x (TYPE COUNTER)")
    assert admin.sql("REVOKE USAGE ON TIMELINE x FROM dev", "SHOW ROLES") == before
    with pytest.raises(RpcError, match="every role may read the global timeline"):
        admin.sql("REVOKE USAGE ON TIMELINE x FROM dev")


def test_a_dropped_role_loses_a_followers_history(make_cluster):
    cluster = start(make_cluster, 2)
    leader, follower = leader_of(cluster), node_of(cluster, "follower")
    query = "SELECT name FROM history.holds"
    with login(leader, "admin", ROOT) as admin:
        admin.sql("CREATE ROLE app PASSWORD 'x'")
        with (
            login(follower, "app", "x") as rpc,
            psycopg.connect(f"postgresql://app:x@{follower.pg_address}", autocommit=True) as pg,
        ):
            assert rpc.sql(query) == pg.execute(query).fetchall() == []
            admin.sql("DROP ROLE app")
            with pytest.raises(ConnectionError):
                rpc.read_message()
            applied = leader.status()["applied_index"]
            eventually(lambda: follower.status()["applied_index"] >= applied)
            with pytest.raises(psycopg.Error, match="has been dropped"):
                pg.execute(query)


def test_a_follower_and_the_http_port_log_a_wrong_password(make_cluster):
    cluster = web.with_http(make_cluster(2, FLAGS))
    leader = leader_of(cluster)
    (follower,) = set(cluster.nodes) - {leader}
    assert web.get(leader, "/metrics").status == 401 and "refused a login" not in leader.log()
    assert web.get(leader, "/metrics", authorization=web.basic("admin", "wrong")).status == 401
    with pytest.raises(RpcError, match="permission_denied.*is wrong"):
        login(follower, "admin", "wrong")
    for node in cluster.nodes:
        eventually(lambda: "refused a login from 127.0.0.1:" in node.log())


@pytest.mark.parametrize("delay_s", [0, 8])
def test_a_crowd_with_a_wrong_password_causes_no_election(make_cluster, delay_s):
    """Each hangs up after its hello, as a client does that has run out of patience. With a delay,
    the time for a login runs out while they wait to be checked."""
    leader = leader_of(start(make_cluster, 3))
    key = base64.b64encode(bytes(32)).decode()
    with login(leader, "admin", ROOT) as admin, contextlib.ExitStack() as stack:
        admin.sql(f"CREATE ROLE slow PASSWORD 'SCRAM-SHA-256$16384:{key}${key}:{key}'")
        due = time.monotonic() + delay_s
        crowd = [stack.enter_context(leader.connect()) for _ in range(150)]
        (term,) = {client.call("status")["term"] for client in crowd}
        time.sleep(max(0, due - time.monotonic()))
        for client in crowd:
            client.send("hello", {"user": "slow", "password": "wrong"})
            client.socket.shutdown(socket.SHUT_WR)
        for client in crowd:
            with pytest.raises(RpcError, match="is wrong"):
                client.result(client.last_id)
        admin.call("ping")
        assert admin.call("status")["term"] == term


def test_blanks_around_a_password_in_its_file_are_no_part_of_it(make_cluster, binary, tmp_path):
    file = tmp_path / "password"
    file.write_text(f"{ROOT} \t\n")
    cluster = make_cluster(1, ("--admin-password-file", str(file)))
    cluster.nodes[0].start()
    command = [binary, "sql", "--connect", leader_of(cluster).address, "--user", "admin"]
    command += ["--password-file", file, "-c", "SELECT ts()"]
    for text in f"{ROOT}  ", f"\t{ROOT}\t\r\n \r\n", f"\n {ROOT}\n":
        file.write_text(text)
        subprocess.run(command, check=True, timeout=60)
    for text in " \t\n", f"{ROOT}\n more\n":
        file.write_text(text)
        assert b"must have one line" in subprocess.run(command, capture_output=True).stderr


def connect_through(nodes, user, password):
    hosts = ",".join(node.pg_address for node in nodes)
    url = f"postgresql://{user}:{password}@{hosts}/t?target_session_attrs=primary"
    psycopg.connect(url).close()


def metrics_status(node, user, password):
    return web.get(node, "/metrics", authorization=web.basic(user, password)).status


def test_a_follower_never_calls_a_new_password_wrong(make_cluster):
    cluster = web.with_http(make_cluster(3, FLAGS, pg=True))
    leader = leader_of(cluster)
    followers = [node for node in cluster.nodes if node is not leader]
    with login(leader, "admin", ROOT) as admin:
        for i in range(5):
            admin.sql(f"CREATE ROLE n{i} PASSWORD 'p'")
            connect_through([*followers, leader], f"n{i}", "p")
            admin.sql(f"ALTER ROLE n{i} PASSWORD 'q'")
            assert metrics_status(followers[0], f"n{i}", "q") in (200, 503)
    assert not any("refused a login" in node.log() for node in cluster.nodes)
    for node in cluster.nodes:
        for user in "n0", "nobody":
            assert metrics_status(node, user, "wrong") == 401
            assert "password authentication failed" in psql(node, user, "wrong", "").stderr
        assert "refused a login" in node.log()


@pytest.mark.parametrize("emptied", [True, False])
def test_a_node_without_the_roles_sends_libpq_on(make_cluster, emptied):
    cluster = web.with_http(make_cluster(3, FLAGS, pg=True))
    leader = leader_of(cluster)
    node, other = (each for each in cluster.nodes if each is not leader)
    node.stop()
    with login(leader, "admin", ROOT) as admin:
        admin.sql("CREATE ROLE r PASSWORD 'p'")
    if emptied:
        shutil.rmtree(node.data)
    else:
        leader.stop()
        other.stop()
    node.start()
    eventually(node.status)
    for user in "r", "nobody":
        assert metrics_status(node, user, "p") == 503
        assert "cannot check the login" in psql(node, user, "p", "").stderr
    with pytest.raises(RpcError, match="not_leader"):
        login(node, "r", "p")
    if emptied:
        connect_through([node, other, leader], "r", "p")
    assert metrics_status(node, "admin", ROOT) == 200 and "refused a login" not in node.log()
    assert "password authentication failed" in psql(node, "admin", "wrong", "").stderr

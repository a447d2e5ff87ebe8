"""Who gets a place under --max-connections, and how long a connection has to log in."""

import contextlib
import subprocess
import time

import pg
import psycopg
import pytest
from certificates import Authority
from cluster import eventually
from rpc import PATIENCE_S, RpcError
from test_roles import FLAGS, ROOT, leader_of, login
from test_rpc import last_words

LIMIT = 20
ADMIN_PLACES = 8
NAMES_THE_LIMIT = f"{LIMIT} connections.*--max-connections"
with_and_without_tls = pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls"])


@pytest.fixture
def keep():
    """Keeps a connection open until the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def start(make_cluster, tmp_path):
    def start_limited(size=1, secure=False, logins=True, files=None):
        flags = FLAGS if logins else FLAGS[:2]
        cluster = make_cluster(size, [*flags, "--max-connections", str(LIMIT)], pg=True)
        authority = Authority(tmp_path / f"authority{logins}")
        for node in (authority.secure(cluster) if secure else cluster).nodes:
            node.command[:0] = ["prlimit", f"--nofile={files}"] if files else []
            node.client_variables = {"TIDELINE_TLS_CA": str(authority.ca)} if secure else {}
            node.start()
        return cluster, leader_of(cluster)

    return start_limited


def command(binary, node, *words, user="", password=""):
    done = subprocess.run(
        [binary, *words, "--connect", node.address],
        env={"TIDELINE_USER": user, "TIDELINE_PASSWORD": password, **node.client_variables},
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    return done.returncode, done.stdout + done.stderr


def pg_login(node, user, password):
    host, port = node.pg_address.split(":")
    return psycopg.connect(host=host, port=port, user=user, password=password, autocommit=True)


def loiter(node):
    connection = node.connect()
    connection.call("status")
    return connection


def fill(keep, node, user, password):
    """Logs in until it is refused. Returns the connections, and the error."""
    connections = []
    with pytest.raises(RpcError, match=f"limit_exceeded.*{NAMES_THE_LIMIT}") as caught:
        for _ in range(2 * LIMIT):
            connections.append(keep(login(node, user, password)))
    return connections, caught.value.message


@with_and_without_tls
@pytest.mark.parametrize("files", [None, 200], ids=["many_files", "few_files"])
def test_those_who_never_log_in_keep_nobody_out(start, keep, binary, secure, files):
    cluster, leader = start(3, secure, files=files)
    restarted, lost = (node for node in cluster.nodes if node is not leader)
    crowd = [keep(loiter(leader)) for _ in range(files or 2 * LIMIT)]
    admin = keep(login(leader, "admin", ROOT))
    admin.sql("CREATE ROLE app PASSWORD 'x'")
    for user, password in ("admin", ROOT), ("app", "x"):
        assert keep(pg_login(leader, user, password)).execute("SELECT 1").fetchone() == (1,)
        status, output = command(binary, leader, "sql", "-cSELECT 1", user=user, password=password)
        assert status == 0, output
    if files:
        crowd[0].replies.clear()
        assert f"its {LIMIT} connections" in last_words(crowd[0])[1]["message"]

    # The leader's majority now needs a peer that connects after the crowd.
    restarted.kill()
    restarted.start()
    eventually(lambda: restarted.status()["leader"] == leader.address)
    lost.kill()
    admin.sql("CREATE TIMELINE committed")


@with_and_without_tls
def test_a_role_leaves_places_to_the_others_and_all_to_the_admin(start, keep, binary, secure):
    _, node = start(secure=secure)
    admin = keep(login(node, "admin", ROOT))
    admin.sql("CREATE ROLE dev PASSWORD 'x'", "CREATE ROLE prod PASSWORD 'x'")
    greedy, why = fill(keep, node, "dev", "x")
    assert len(greedy) == 16 and 'role "dev" has 16' in why
    with pytest.raises(psycopg.OperationalError, match='role "dev" has 16'):
        pg_login(node, "dev", "x")
    keep(pg_login(node, "prod", "x"))
    assert len(fill(keep, node, "prod", "x")[0]) == 2

    with pytest.raises(psycopg.OperationalError, match=NAMES_THE_LIMIT):
        pg_login(node, "prod", "x")
    status, output = command(binary, node, "sql", "-cSELECT 1", user="prod", password="x")
    assert status == 1 and "--max-connections" in output and "majority" not in output
    assert command(binary, node, "status")[0] == 0

    assert keep(pg_login(node, "admin", ROOT)).execute("SELECT 1").fetchone() == (1,)
    assert len(fill(keep, node, "admin", ROOT)[0]) == ADMIN_PLACES - 1

    for connection in greedy:
        connection.close()
    eventually(lambda: len(admin.sql("SHOW SESSIONS")) == 1 + 3 + ADMIN_PLACES)
    assert len(fill(keep, node, "dev", "x")[0]) == 13


@with_and_without_tls
def test_a_full_cluster_without_logins_names_the_limit(start, keep, binary, secure):
    cluster, leader = start(3, secure, logins=False)
    follower = next(node for node in cluster.nodes if node is not leader)
    eventually(lambda: follower.status()["serves"])
    for _ in range(LIMIT):
        keep(pg_login(follower, "anyone", ""))
    assert command(binary, follower, "sql", "-cSELECT 1")[0] == 0
    for node in set(cluster.nodes) - {follower}:
        fill(keep, node, "anyone", "")
    for words in ["sql", "-cSELECT 1"], ["member", "list"]:
        status, output = command(binary, follower, *words)
        assert status == 1 and "--max-connections" in output and "majority" not in output
    status, output = command(binary, follower, "status")
    assert status == 0 and "unreachable" not in output


@with_and_without_tls
def test_a_connection_has_ten_seconds_to_log_in(start, keep, secure):
    cluster, leader = start(3, secure)
    _, without_logins = start(1, secure, logins=False)
    follower = next(node for node in cluster.nodes if node is not leader)
    spared = [keep(loiter(without_logins)), keep(without_logins.connect())]
    spared += [keep(login(node, "admin", ROOT)) for node in (leader, follower)]
    drivers = [keep(pg_login(node, "admin", ROOT)) for node in (leader, follower, without_logins)]

    began = time.monotonic()
    late = [keep(leader.connect()), keep(loiter(leader)), keep(loiter(follower))]
    with pytest.raises(RpcError, match="permission_denied"):
        late[1].call("ping")
    asked = keep(pg.Client(leader.pg_address))
    if secure:
        asked.send(pg.first_message(pg.SSL_REQUEST))
        assert asked.stream.read(1) == b"S"
        asked.socket = leader.tls.wrap_socket(asked.socket, server_hostname="localhost")
        asked.stream = asked.socket.makefile("rb")
    asked.ask(pg.startup(user="admin"), until="R")

    # Talking does not buy time.
    talker = keep(loiter(leader))
    with pytest.raises(ConnectionError):
        while time.monotonic() < began + PATIENCE_S:
            talker.call("status")
            time.sleep(0.1)
    assert time.monotonic() - began > 9.9
    for connection in late:
        error = last_words(connection)[1]
        assert error["code"] == "timeout" and "10 seconds to log in" in error["message"]
    assert asked.last_words().fatal == "55P03"
    for connection in spared:
        connection.call("status")
    for driver in drivers:
        assert driver.execute("SELECT 1").fetchone() == (1,)


def test_a_login_that_came_in_time_outlasts_the_queue(start, keep):
    """The node is paused while it checks a crowd's wrong passwords."""
    _, node = start()
    *crowd, patient = (keep(loiter(node)) for _ in range(200))
    for connection in crowd:
        connection.send("hello", {"user": "admin", "password": "wrong"})
    hello = patient.send("hello", {"user": "admin", "password": ROOT})
    with pytest.raises(RpcError, match="is wrong"):
        crowd[3].result(crowd[3].last_id)
    node.pause()
    time.sleep(10.1)
    node.resume()
    assert patient.result(hello)["session"]
    patient.call("ping")


def test_logins_on_a_follower_are_limited_too(start, keep):
    cluster, leader = start(3)
    follower = next(node for node in cluster.nodes if node is not leader)
    for _ in range(17 + ADMIN_PLACES):
        keep(pg_login(follower, "admin", ROOT))
    with follower.connect() as connection:
        connection.send("hello", {"user": "admin", "password": ROOT})
        assert last_words(connection)[1]["code"] == "limit_exceeded"

"""`tideline proxy`: logins, TLS on either side, and where it may listen."""

import os
import signal
import ssl
import subprocess
from pathlib import Path

import psycopg
import pytest

import web
from certificates import Authority
from cluster import eventually
from rpc import PATIENCE_S, Connection, RpcError

ADMIN, SECRET = "admin's secret", "hunter2"


def log_in(server, user="app", password=SECRET):
    connection = server.connect()
    try:
        connection.call("hello", {"user": user, "password": password})
    except RpcError:
        connection.close()
        raise
    return connection


def pg_log_in(server, user="app", password=SECRET, **options):
    host, port = server.pg_address.split(":")
    return psycopg.connect(
        host=host, port=port, user=user, password=password, autocommit=True, **options
    )


def await_waiting(proxy, words):
    eventually(lambda: words in (proxy.status()["waiting"] or "") and words in proxy.log(), words)


@pytest.fixture
def guarded(make_cluster):
    """A node with the roles app and other, which have no grants."""
    (node,) = make_cluster(1, ["--admin-password", ADMIN]).nodes
    node.start()
    eventually(lambda: node.status()["serves"])
    with log_in(node, "admin", ADMIN) as admin:
        admin.sql(*(f"CREATE ROLE {role} PASSWORD '{SECRET}'" for role in ("app", "other")))
    return node


@pytest.fixture
def login(tmp_path):
    (tmp_path / "password").write_text(SECRET + "\n")
    return "--user", "app", "--password-file", tmp_path / "password"


@pytest.fixture
def proxy(guarded, make_proxy, login):
    return make_proxy(guarded.address, *login).start().linked()


def test_its_clients_have_its_role_and_no_more(proxy):
    with log_in(proxy) as connection:
        assert connection.call("ts", None)
        assert connection.sql("SELECT name FROM history.holds") == []
        with pytest.raises(RpcError, match='permission_denied.*"app"'):
            connection.sql("CREATE ROLE more PASSWORD 'x'")
    with pg_log_in(proxy) as connection:
        assert connection.execute("SELECT ts()").fetchone()
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("CREATE ROLE more PASSWORD 'x'")
    assert web.get(proxy, "/metrics", authorization=web.basic("app", SECRET)).status == 200


def test_every_other_login_is_refused(proxy):
    for user, password in ("app", "wrong"), ("other", SECRET), ("admin", ADMIN):
        with pytest.raises(RpcError, match="permission_denied"):
            log_in(proxy, user, password)
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            pg_log_in(proxy, user, password)
        assert web.get(proxy, "/metrics", authorization=web.basic(user, password)).status == 401
    assert "refused a login from 127.0.0.1" in proxy.log()


def test_a_client_without_a_login_gets_only_status_and_health(proxy):
    calls = ("ts", None), ("sql", "SELECT name FROM history.holds"), ("hello", {}), ("ts", None)
    with log_in(proxy) as neighbour, proxy.connect() as connection:
        neighbour.call("ts", None)
        for call in calls:
            with pytest.raises(RpcError, match="permission_denied"):
                connection.call(*call)
    assert [web.get(proxy, path).status for path in ("/metrics", "/health")] == [401, 200]


@pytest.mark.parametrize(
    "flags, words",
    [
        ((), "needs a login"),
        (("--user", "app", "--password", "wrong"), "password is wrong"),
    ],
)
def test_a_proxy_whose_own_login_fails_says_so(guarded, make_proxy, flags, words):
    proxy = make_proxy(guarded.address, *flags).start()
    await_waiting(proxy, words)
    with pytest.raises(RpcError, match="not_leader|permission_denied"):
        log_in(proxy, "admin", ADMIN)


def test_a_new_password_applies_from_the_next_login(guarded, proxy, login):
    with log_in(proxy) as old:
        with log_in(guarded, "admin", ADMIN) as admin:
            admin.sql("ALTER ROLE app PASSWORD 'newer'")
        assert old.call("ts", None)
        with pytest.raises(RpcError, match="has a new password"):
            log_in(proxy)
        with pytest.raises(psycopg.OperationalError, match="has a new password"):
            pg_log_in(proxy)
    guarded.kill()
    guarded.start()
    await_waiting(proxy, "password is wrong")
    proxy.stop()
    login[-1].write_text("newer")
    log_in(proxy.start().linked(), password="newer").close()


def test_a_dropped_role_loses_its_sessions(guarded, proxy):
    with log_in(proxy) as old:
        with log_in(guarded, "admin", ADMIN) as admin:
            admin.sql("DROP ROLE app")
        with pytest.raises(ConnectionError):
            old.call("ts", None)
    with proxy.connect() as connection:
        for call in ("hello", {"user": "app", "password": SECRET}), ("ts", None):
            with pytest.raises(RpcError, match="permission_denied"):
                connection.call(*call)
        with pytest.raises(RpcError, match="permission_denied"):
            connection.sql("SELECT name FROM history.holds")


def test_the_password_does_not_stay_in_sight(guarded, make_proxy):
    proxy = make_proxy(guarded.address, "--user", "app", "--password", SECRET).start().linked()
    assert SECRET not in Path(f"/proc/{proxy.process.pid}/cmdline").read_text() + proxy.log()
    assert "use --password-file" in proxy.log()


def reload(proxy, words):
    before = proxy.log().count(words)
    proxy.process.send_signal(signal.SIGHUP)
    eventually(lambda: proxy.log().count(words) > before, words)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "nodes")


@pytest.fixture
def secure_node(make_cluster, authority):
    return authority.secure(make_cluster(1)).start().nodes[0]


@pytest.mark.parametrize("towards_nodes", [False, True])
def test_tls_towards_clients_has_its_own_authority_and_is_reloaded(
    request, make_proxy, authority, tmp_path, towards_nodes
):
    node = request.getfixturevalue("secure_node" if towards_nodes else "node")
    own, next_own = Authority(tmp_path / "own"), Authority(tmp_path / "next")
    cert, key = own.issue("proxy", usage="serverAuth")
    trust = ["--tls-ca", authority.ca] * towards_nodes
    proxy = make_proxy(node.address, "--tls-cert", cert, "--tls-key", key, *trust)
    proxy.tls = own.client()
    proxy.start().linked()
    with pg_log_in(proxy, sslmode="verify-full", sslrootcert=own.ca) as connection:
        assert connection.execute("SELECT ts()").fetchone()
    with Connection(proxy.address) as plain, pytest.raises(RpcError, match="only TLS"):
        plain.call("ping")
    metrics = web.Metrics(proxy)
    assert [labels for labels, _ in metrics.samples["certificate_expiry_time_seconds"]] == [
        {"file": "tls-cert"}
    ]

    with proxy.connect() as old:
        cert.write_text("no certificate")
        reload(proxy, "kept the old TLS files")
        assert proxy.status()["serves"]
        for new, path in zip(next_own.issue("proxy"), (cert, key)):
            new.replace(path)
        reload(proxy, "reloaded the TLS files")
        assert old.call("ts", None)
    with pytest.raises(ssl.SSLCertVerificationError):
        proxy.connect()
    proxy.tls = next_own.client()
    assert proxy.status()["serves"]


def test_tls_towards_nodes_is_verified_and_reloaded(secure_node, make_proxy, authority, tmp_path):
    trusted = Authority(tmp_path / "stranger").ca
    proxy = make_proxy(secure_node.address, "--tls-ca", trusted).start()
    await_waiting(proxy, "certificate")
    trusted.write_text(authority.ca.read_text())
    reload(proxy, "reloaded the nodes' authority")
    with proxy.linked().connect() as connection:
        assert connection.call("ts", None)


def test_tls_at_one_end_only_is_named(node, secure_node, make_proxy, authority):
    plain = make_proxy(secure_node.address).start()
    secure = make_proxy(node.address, "--tls-ca", authority.ca).start()
    await_waiting(plain, "TLS")
    await_waiting(secure, "TLS")


@pytest.fixture
def check(binary):
    """Checks the settings, which opens no port."""

    def run(*flags, **variables):
        clean = {name: value for name, value in os.environ.items() if "TIDELINE_" not in name}
        done = subprocess.run(
            [binary, "proxy", "--check", *flags],
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
            env=clean | variables,
        )
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.mark.parametrize("port", ["--listen", "--pg", "--http"])
def test_beyond_loopback_it_needs_tls_and_a_login(check, authority, login, port):
    cert, key = authority.issue("proxy")
    tls = "--tls-cert", cert, "--tls-key", key
    exposed = "--connect", "127.0.0.1:1", port, "0.0.0.0:1"
    for flags, missing in [
        ((), "needs TLS (--tls-cert and --tls-key) and a login"),
        ((*login, "--tls-ca", authority.ca), "needs TLS (--tls-cert and --tls-key);"),
        (tls, "needs a login (--user and --password-file);"),
    ]:
        status, said = check(*exposed, *flags)
        assert status == 2 and f"{port} 0.0.0.0:1 is beyond loopback" in said and missing in said
    assert check(*exposed, *tls, *login)[0] == 0
    status, said = check(*exposed, "--insecure")
    assert status == 0 and "is open beyond loopback" in said


@pytest.mark.parametrize(
    "flags, words",
    [
        ((), "--connect A,B,C is required"),
        (("--connect", " , "), "--connect A,B,C is required"),
        (("--connect", "127.0.0.1"), "127.0.0.1"),
        (("--user", "app"), "--password-file is missing"),
        (("--password", SECRET), "--user is missing"),
        (("--user", "app", "--password", "x" * 2000), "a password has 1 to 1024 bytes"),
        (("--cluster", "prod"), "prod"),
        (("--tls-cert", "cert.pem"), "--tls-key is missing"),
        (("--tls-ca", "missing.pem"), 'cannot use "missing.pem"'),
        (("--data", "d"), "unknown flag --data"),
    ],
)
def test_a_mistake_in_the_settings_is_named(check, flags, words):
    variables = {"TIDELINE_CONNECT": "127.0.0.1:1"} if flags else {}
    status, said = check(*flags, **variables)
    assert status == 2 and words in said and SECRET not in said, said


def test_settings_come_from_a_file_and_from_the_variables_of_clients(check, tmp_path):
    (tmp_path / "p.conf").write_text("[proxy]\nconnect = 127.0.0.1:1, 127.0.0.1:2\nuser = x\n")
    status, said = check(
        "--config", tmp_path / "p.conf", TIDELINE_USER="app", TIDELINE_PASSWORD=SECRET
    )
    assert status == 0 and SECRET not in said
    assert "connect = 127.0.0.1:1, 127.0.0.1:2  # file" in said and "user = app  # variable" in said

"""pgx, pgJDBC and node-postgres, each through a program of its own language.

A program takes a mode and the nodes' addresses. In `session` it runs its checks, and fails if any
does. test_failovers.py describes `keep` and `doubt`.
In `login` it takes a URL in place of the addresses, and prints its role."""

import sys

import clients
import pytest
from certificates import Authority
from cluster import eventually


@pytest.fixture(params=clients.PROGRAMS)
def program(request, programs):
    return programs[request.param]


def test_a_session(program, pg_cluster):
    hosts = ",".join(clients.followers_first(pg_cluster))
    assert clients.run(*program, "session", hosts).stdout == "passed\n"


@pytest.fixture
def check_login(make_cluster, tmp_path):
    """Takes a command that logs in at the URL after it, on a node that speaks only TLS."""
    authority = Authority(tmp_path / "authority")
    (node,) = authority.secure(make_cluster(1, ["--admin-password", "root"], pg=True)).nodes
    node.start()
    eventually(lambda: node.status()["role"] == "leader")
    with node.connect() as connection:
        connection.call("hello", {"user": "admin", "password": "root"})
        connection.sql("CREATE ROLE app PASSWORD 'pässword'")
    port = node.pg_address.split(":")[1]
    url = f"postgresql://localhost:{port}/x?sslmode=verify-full&sslrootcert={authority.ca}&user=app"

    def check(*command):
        assert clients.run(*command, f"{url}&password=p%C3%A4ssword").stdout == "app\n"
        refused = clients.run(*command, f"{url}&password=wrong", status=(1, 2))
        assert 'password authentication failed for user "app"' in refused.stderr

    return check


def test_scram_over_tls(program, check_login):
    check_login(*program, "login")


def test_scram_over_tls_through_libpq(check_login):
    check_login("psql", "-At", "-c", "SELECT current_user")
    query = "psycopg.connect(sys.argv[1]).execute('SELECT current_user')"
    check_login(sys.executable, "-c", f"import psycopg, sys; print(*{query}.fetchone())")

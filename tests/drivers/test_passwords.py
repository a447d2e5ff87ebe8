"""Passwords beyond ASCII, which libpq puts through SASLprep."""

import contextlib

import clients
import pexpect
import psycopg
import pytest
from cluster import eventually
from rpc import RpcError

ADMIN = "r\u00b5\u00a0oot"
PASSWORDS = (
    "5\u00b5s",  # NFKC makes it Greek
    "no\u00a0break",
    "soft\u00adhyphen",
    "zero\u200bwidth",
    "e\u0301\ufb01",
    "\ufdfa" * 341,  # the longest, of the character that grows most
    "\u00ad",  # These stay as they are: nothing is left,
    "\u00b5\u0007",  # a character is prohibited,
    "\u00b5\U0001f600",  # or newer than Unicode 3.2,
    "\u05d0\u00b5",  # or two directions mix.
)


@pytest.fixture
def node(make_cluster):
    (node,) = make_cluster(1, ["--admin-password", ADMIN], pg=True).nodes
    return node


def start(node):
    node.start()

    def logs_in():
        with contextlib.suppress(RpcError):
            return over_rpc(node, "admin", ADMIN)

    eventually(logs_in, "a leader")


def over_rpc(node, user, password, *statements):
    with node.connect() as connection:
        connection.call("hello", {"user": user, "password": password})
        return connection.sql(*statements, "SELECT 1")


def through_libpq(node, user, password):
    url = f"postgresql://{user}@{node.pg_address}/x"
    with psycopg.connect(url, password=password) as connection:
        return connection.execute("SELECT current_user").fetchone()[0]


def test_each_password_logs_in_on_both_ports(node):
    start(node)
    assert through_libpq(node, "admin", ADMIN) == "admin"
    for number, password in enumerate(PASSWORDS):
        role = f"r{number}"
        over_rpc(node, "admin", ADMIN, f"CREATE ROLE {role} PASSWORD '{password}'")
        assert through_libpq(node, role, password) == role
        assert over_rpc(node, role, password)
        with pytest.raises(RpcError, match="is wrong"):
            over_rpc(node, role, password + "\0x")
    assert over_rpc(node, "r0", "5\u03bcs")


def test_a_password_that_the_last_release_stored_logs_in(node, released, binary):
    node.command[0] = str(released / "tideline")
    start(node)
    over_rpc(node, "admin", ADMIN, f"CREATE ROLE old PASSWORD '{PASSWORDS[0]}'")
    node.stop()
    node.command[0] = str(binary)
    start(node)
    assert over_rpc(node, "old", PASSWORDS[0])


@pytest.mark.parametrize("user, command", [("admin", "\\password bob"), ("bob", "\\password")])
def test_psql_sets_a_password(node, user, command):
    start(node)
    over_rpc(node, "admin", ADMIN, f"CREATE ROLE bob PASSWORD '{ADMIN}'")
    psql = pexpect.spawn(
        "psql",
        [f"postgresql://{user}@{node.pg_address}/x", "-c", command],
        env={**clients.ENVIRONMENT, "PGPASSWORD": ADMIN},
        encoding="utf-8",
    )
    for prompt in ("Enter new password", "Enter it again"):
        psql.expect(prompt)
        psql.sendline(PASSWORDS[0])
    assert psql.wait() == 0, psql.read()
    assert through_libpq(node, "bob", PASSWORDS[0]) == "bob"
    assert over_rpc(node, "bob", PASSWORDS[0])

"""A plain RPC connection, on any node, keeps its session through changes of leader."""

import time

import pytest

from cluster import eventually
from rpc import RpcError

PASSWORD = "the admin's"


def transfer(cluster, _):
    old = cluster.leader()
    with old.connect() as admin:
        admin.sql("ALTER CLUSTER TRANSFER LEADER")
    eventually(lambda: cluster.leader() is not old, "the transfer")


def kill(cluster, _):
    cluster.leader().kill()


def freeze(cluster, _):
    cluster.leader().pause()


def depose_own(cluster, own):
    """It wakes to find that another node leads."""
    own.pause()
    cluster.leader()
    own.resume()


def prepare(client):
    client.sql(
        "CREATE TIME DOMAIN n (TYPE COUNTER)",
        "CREATE COLLECTION a (TIME DOMAIN n, UPPER 5, RETAIN HISTORY 0)",
        "CREATE COLLECTION w (TIME DOMAIN n, UPPER AUTO)",
    )
    return client.domain_id("n")


@pytest.mark.parametrize(
    "place, fault",
    [
        ("follower", transfer),
        ("follower", kill),
        ("follower", freeze),
        ("leader", transfer),
        ("leader", depose_own),
    ],
)
@pytest.mark.parametrize("lease", [{}, {"lease_ms": 30000}], ids=["unleased", "leased"])
def test_the_whole_session_goes_on(cluster, place, fault, lease):
    own = cluster.leader() if place == "leader" else cluster.followers()[0]
    with own.connect() as client:
        session = client.call("hello", {"application": "kept", **lease})["session"]
        n = prepare(client)
        client.sql("SET statement_timeout = '25s'", "CREATE TEMPORARY TIMELINE t (TIME DOMAIN n)")
        client.call("finalize", "n", [n, 3])
        client.call("finalize", "t", [n, 2])
        held = client.call("acquire", ["a"], {"as_of": [n, 3]})
        client.call("watch", ["a"])
        waiting = client.send("read", ["a"], {"as_of": [n, 7]})
        assert client.is_waiting(waiting)

        fault(cluster, own)

        assert client.sql("SHOW statement_timeout") == [{"statement_timeout": "25s"}]
        assert client.call("ts", "t")[1] >= 2
        (row,) = client.sql("SHOW SESSIONS LIKE 'kept'")
        assert (row["id"], row["holds"], row["waiting"]) == (session, 1, 1)
        with cluster.connect() as owner:
            owner.sql("ADVANCE COLLECTION a TO 9")
            assert client.result(waiting) == {"ts": [n, 7], "ready": True}
            while client.notification()[1][0]["upper"] != [n, 9]:
                pass
            assert owner.since("a") <= 3
        assert client.call("acquire", ["a"], {"as_of": [n, 8]})["hold"] != held["hold"]
        client.call("release", held["hold"])
        assert bool(client.state) == bool(lease)


def test_only_what_cannot_be_repeated_is_left_in_doubt(cluster):
    leader = cluster.leader()
    with cluster.followers()[0].connect() as client:
        prepare(client)
        leader.pause()
        create = client.send("sql", "CREATE COLLECTION doubtful")
        write = client.send("sql", "SELECT next_ts() FOR w")
        with pytest.raises(RpcError, match="^unavailable.*may or may not"):
            client.result(create)
        assert [row["ts"] for row in client.sql("SHOW WRITES")] == [
            client.result(write)["rows"][0][0]
        ]


def test_a_gateway_without_a_leader_fails_calls_and_then_lets_go_of_holders(make_cluster):
    cluster = make_cluster(flags=["--hold-grace-ms", "5000"]).start()
    own, other = cluster.followers()
    leader = cluster.leader()
    with own.connect() as plain, own.connect() as holder, own.connect() as watcher:
        n = prepare(plain)
        plain.sql("SET application_name = 'plain'")
        holder.call("acquire", ["a"], {"at_least": [n, 0]})
        watcher.call("watch", ["a"])
        leader.pause()
        other.pause()
        with pytest.raises(RpcError, match="^unavailable"):
            plain.call("ts", None)
        assert not own.status()["serves"]
        with own.connect() as new, pytest.raises(RpcError, match="^not_leader"):
            new.call("ts", None)
        for closed in watcher, holder:
            with pytest.raises(ConnectionError):
                while True:
                    closed.notification()
        other.resume()
        eventually(own.serves)
        assert plain.sql("SHOW application_name") == [{"application_name": "plain"}]


def test_a_session_outlives_a_new_password_but_not_its_role(make_cluster, tmp_path):
    (tmp_path / "password").write_text(PASSWORD)
    cluster = make_cluster(flags=["--admin-password-file", str(tmp_path / "password")])
    for node in cluster.nodes:
        node.start()
    leader = eventually(lambda: next((n for n in cluster.nodes if is_leading(n)), None))
    own = next(node for node in cluster.nodes if node is not leader)
    with leader.connect() as admin, own.connect() as kept, own.connect() as dropped:
        admin.call("hello", {"user": "admin", "password": PASSWORD})
        for role, client in ("kept", kept), ("dropped", dropped):
            admin.sql(f"CREATE ROLE {role} PASSWORD 'old'")
            client.call("hello", {"user": role, "password": "old"})
        own.pause()
        admin.sql(
            "ALTER ROLE kept PASSWORD 'new'",
            "DROP ROLE dropped",
            "CREATE ROLE dropped PASSWORD 'old'",
            "ALTER CLUSTER TRANSFER LEADER",
        )
        eventually(lambda: not is_leading(leader))
        own.resume()
        eventually(lambda: own.status()["term"] == leader.status()["term"])
        kept.call("ts", None)
        with pytest.raises(ConnectionError):
            dropped.call("ts", None)


def is_leading(node):
    status = node.status()
    return status["role"] == "leader" and status["serves"]


def test_changes_of_leader_do_not_renew_a_silent_clients_lease(cluster):
    with cluster.followers()[0].connect() as silent, cluster.connect() as admin:
        silent.call("hello", {"application": "silent", "lease_ms": 1500})

        def has_lapsed():
            transfer(cluster, None)
            time.sleep(0.2)
            return not any(row["lease_ms"] for row in admin.sql("SHOW SESSIONS"))

        eventually(has_lapsed, "the lease to lapse")

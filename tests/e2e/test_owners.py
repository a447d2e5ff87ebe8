"""Claims over both ports, through a change of leader, under roles and across a restore."""

import subprocess

import pytest
from cluster import eventually
from rpc import RpcError


def prepare(client):
    client.sql(
        "CREATE TIME DOMAIN n (TYPE COUNTER)",
        "CREATE COLLECTION a (TIME DOMAIN n, UPPER 5, RETAIN HISTORY FOREVER)",
        "CREATE HOLD h ON (a) AT 1",
    )
    return client.domain_id("n")


def refusal(call, *arguments):
    with pytest.raises(RpcError) as caught:
        call(*arguments)
    return caught.value


def test_a_gateway_carries_claims_and_repeats_neither_claim_nor_from(cluster):
    leader, own = cluster.leader(), cluster.followers()[0]
    with own.connect() as old, own.connect() as new, own.connect() as other:
        n = prepare(old)
        other.sql("CREATE COLLECTION b (TIME DOMAIN n, UPPER 5)")
        first = old.call("claim", ["a"])
        assert new.call("claim", ["a"], {"holds": ["h"]}) > first
        leader.pause()
        doubtful = other.send("advance", [["b", [n, 6], [n, 5]]])
        claim = old.send("claim", ["b"])
        assert refusal(other.result, doubtful).code == "unavailable"
        assert refusal(old.result, claim).code == "unavailable"

        assert refusal(old.call, "advance", [["a", [n, 9]]]).code == "fenced"
        assert refusal(new.call, "advance", [["a", [n, 9]]], {"epoch": first}).code == "fenced"
        new.sql("ADVANCE HOLD h TO 2", "ADVANCE COLLECTION a FROM 5 TO 6")
        behind = refusal(new.call, "advance", [["a", [n, 7], [n, 5]]])
        assert (behind.code, behind.details) == (
            "upper_mismatch",
            {"collection": "a", "upper": [n, 6]},
        )
        new.call("advance", [["a", None, [n, 6]]])
        assert refusal(new.call, "advance", [["a", [n, 7], [n, 6]]]).details["upper"] is None


def test_a_pooled_connection_keeps_no_claim_for_its_next_user(pg_client):
    for claim, leave in [("BEGIN; ", "COMMIT"), ("BEGIN; ", "ROLLBACK"), ("", "DISCARD ALL")]:
        (epoch,) = pg_client.query(f"{claim}CLAIM COLLECTION a").rows[0]
        pg_client.sql("ADVANCE COLLECTION a TO 2")
        pg_client.sql(leave)
        assert pg_client.query("ADVANCE COLLECTION a TO 2").sqlstate == "23001"
        stated = pg_client.run("ADVANCE COLLECTION a FROM $1 TO $2 EPOCH $3", "1", "3", epoch)
        assert stated.sqlstate == "23514"
        assert pg_client.run("ADVANCE COLLECTION a TO 2 EPOCH $1", epoch).all("C")


def test_claiming_takes_the_privilege_to_advance_and_unclaiming_that_to_manage(make_cluster):
    node = make_cluster(1, ("--admin-password", "secret")).nodes[0]
    node.start()

    def log_in(user):
        connection = node.connect()
        try:
            connection.call("hello", {"user": user, "password": "secret"})
        except RpcError:
            connection.close()
            raise
        return connection

    def once_it_serves():
        try:
            return log_in("admin")
        except (OSError, RpcError):
            return None

    with eventually(once_it_serves) as admin:
        prepare(admin)
        admin.sql("CREATE ROLE r PASSWORD 'secret'")
        with log_in("r") as role:
            assert refusal(role.sql, "CLAIM COLLECTION a").code == "permission_denied"
            admin.sql("GRANT ADVANCE ON COLLECTION a TO r")
            role.sql("CLAIM COLLECTION a")
            for statement in ("CLAIM HOLD h", "UNCLAIM COLLECTION a"):
                assert refusal(role.sql, statement).code == "permission_denied"
            admin.sql("GRANT MANAGE ON COLLECTION a TO r")
            role.sql("CLAIM HOLD h", "UNCLAIM COLLECTION a")


def test_a_restore_ends_claims_and_passes_the_epochs_that_its_copy_lacks(
    binary, node, make_cluster, tmp_path
):
    def run(*arguments):
        subprocess.run([binary, *arguments], check=True, capture_output=True, timeout=60)

    with node.connect() as client:
        prepare(client)
        copied = client.call("claim", ["a"], {"holds": ["h"]})
        run("backup", tmp_path / "backup", "--connect", node.address)
        latest = client.call("claim", ["a"])
    node.stop()
    for _ in range(2):
        restored = make_cluster(1)
        (member,) = restored.nodes
        run("restore", tmp_path / "backup", "--data", member.data, "--floor", "n=100")
        with restored.start().connect() as client:
            (row,) = client.sql("SHOW COLLECTIONS")
            assert (row["epoch"], row["owner"]) == (copied, None)
            for change in ("ADVANCE COLLECTION a TO 9", "ADVANCE HOLD h TO 2"):
                for epoch in ("", f" EPOCH {copied}", f" EPOCH {latest}"):
                    assert refusal(client.sql, change + epoch).code == "fenced"
            earlier, latest = latest, client.call("claim", ["a"])
            assert earlier < latest < 2**53
            client.sql("ADVANCE COLLECTION a TO 9")
        member.stop()

"""Tracked writes and reclocking over RPC, and what a cluster keeps of them."""

import pytest

from cluster import eventually
from rpc import RpcError


def furnish(client):
    """Returns the ids of the two domains."""
    client.sql(
        "CREATE TIME DOMAIN c (TYPE COUNTER)",
        "CREATE TIME DOMAIN pg (TYPE PG_LSN)",
        "CREATE COLLECTION a (TIME DOMAIN c, UPPER AUTO, RETAIN HISTORY FOREVER)",
        "CREATE COLLECTION b (TIME DOMAIN c, UPPER AUTO, RETAIN HISTORY FOREVER)",
        "CREATE COLLECTION plain (TIME DOMAIN c)",
    )
    return client.domain_id("c"), client.domain_id("pg")


@pytest.fixture
def client(node):
    with node.connect() as connection:
        yield connection


def begin(client, *collections, count=1, **options):
    return client.call("next", None, count, {"writing": collections, **options})


def uppers(client):
    return [frontier["upper"][1] for frontier in client.call("frontiers", ["a", "b"])]


def writes(client, column="ts"):
    return sorted(row[column] for row in client.sql("SHOW WRITES"))


def refusal(client, method, *params):
    with pytest.raises(RpcError) as caught:
        client.call(method, *params)
    return caught.value


def test_a_read_waits_for_exactly_the_writes_below_it(client):
    c, _ = furnish(client)
    assert begin(client, "a") == [c, 1]
    assert begin(client, "a", "b", count=3) == [c, 2]
    assert begin(client, "b") == [c, 5]
    assert uppers(client) == [1, 2]
    read = client.send("read", ["a"])
    client.call("finish", [c, 2])
    assert uppers(client) == [1, 5]
    assert client.is_waiting(read)
    client.call("finish", [c, 1])
    assert client.result(read) == {"ts": [c, 5], "ready": True}
    client.call("finish", [c, 1])
    assert writes(client) == [5]


def test_finishing_twice_ignores_the_same_tick_in_another_domain(client):
    c, _ = furnish(client)
    client.sql(
        "CREATE TIME DOMAIN d (TYPE COUNTER)", "CREATE COLLECTION x (TIME DOMAIN d, UPPER AUTO)"
    )
    assert begin(client, "a")[1] == begin(client, "x")[1] == 1
    client.call("finish", [c, 1])
    client.call("finish", [c, 1])
    assert writes(client, "domain") == ["d"]


def test_a_token_names_one_write_of_one_session(node, client):
    c, _ = furnish(client)
    with node.connect() as writer:
        session = writer.call("hello", {})["session"]
        assert begin(writer, "a", "b", token=7) == [c, 1]
        assert begin(writer, "b", "a", token=7) == [c, 1]
        for count, names in [(2, ["a", "b"]), (1, ["a"])]:
            error = refusal(writer, "next", None, count, {"writing": names, "token": 7})
            assert "use a new token" in error.message
        assert begin(client, "a", token=7) == [c, 2]
    eventually(lambda: writes(client, "state") == ["open", "orphaned"], "the session's end")
    client.call("finish", None, {"token": [session, 8]})
    assert writes(client) == [1, 2]
    client.call("finish", None, {"token": [session, 7]})
    assert writes(client) == [2]


def test_a_write_that_a_later_session_repeats_is_no_orphan(node, client):
    c, _ = furnish(client)
    with node.connect() as writer:
        token = [writer.call("hello", {})["session"], 1]
        assert begin(writer, "a", token=token) == [c, 1]
    eventually(lambda: writes(client, "state") == ["orphaned"], "the session's end")
    assert begin(client, "a", token=token) == [c, 1]
    assert writes(client, "state") == ["open"]


def test_reclock_waits_for_a_binding_past_its_timestamp(client):
    c, pg = furnish(client)
    client.call("bind", [pg, 100], [c, 10])
    assert client.call("reclock", [pg, 99], "c") == [c, 10]
    asked = client.send("reclock", [pg, 200], "c")
    client.call("bind", [pg, 200], [c, 20])
    client.call("bind", [pg, 100], [c, 10])
    assert client.is_waiting(asked)
    client.call("bind", [pg, 201], [c, 30])
    assert client.result(asked) == [c, 30]

    asked = client.send("reclock", [pg, 2**63 - 1], "c")
    client.sql("DROP TIME DOMAIN pg CASCADE")
    with pytest.raises(RpcError, match="unknown_object: .* dropped"):
        client.result(asked)


def test_bad_parameters_change_nothing(client):
    c, pg = furnish(client)
    client.call("bind", [pg, 100], [c, 10])
    first = begin(client, "a", token=1)
    invalid = "invalid_argument"
    bad_tokens = [0, -1, "", 1.5, [], [1], [1, 0], [-1, 1], [1, 1, 1]]
    for code, *call in [
        *((invalid, "next", None, 1, {"writing": bad}) for bad in ["a", [], [1], ["plain"]]),
        *((invalid, "next", None, 1, {"writing": ["a"], "token": bad}) for bad in bad_tokens),
        *((invalid, "finish", None, {"token": bad}) for bad in bad_tokens),
        (invalid, "next", None, 1, {"token": 2}),
        (invalid, "next", None, 0, {"writing": ["a"]}),
        ("too_far_ahead", "next", None, 2**63 - 1, {"writing": ["a"]}),
        ("unknown_object", "next", None, 1, {"writing": ["a", "missing"]}),
        ("domain_mismatch", "next", "mz_system", 1, {"writing": ["a"]}),
        (invalid, "finish"),
        (invalid, "finish", None),
        (invalid, "finish", 1),
        (invalid, "finish", first, {"token": 1}),
        ("unknown_object", "finish", [c, 2]),
        ("domain_mismatch", "finish", [999, 1]),
        (invalid, "bind", [pg, 200]),
        (invalid, "bind", [pg, 200], None),
        (invalid, "bind", [c, 200], [c, 20]),
        (invalid, "bind", [pg, 100], [c, 20]),
        (invalid, "bind", [pg, 200], [c, 10]),
        ("domain_mismatch", "bind", [pg, 200], [999, 20]),
        ("too_far_ahead", "bind", [pg, 200], [1, 2**63 - 1]),
        (invalid, "reclock", None, "c"),
        (invalid, "reclock", [pg, 1], c),
        (invalid, "reclock", [pg, 1], ""),
        (invalid, "reclock", [pg, 1], "pg"),
        ("unknown_object", "reclock", [pg, 1], "missing"),
        ("timeout", "reclock", [pg, 100], "c", {"timeout_ms": 1}),
    ]:
        assert refusal(client, *call).code == code, call
    assert writes(client) == [1]
    assert uppers(client) == [1, 2]


def kill_the_leader(cluster):
    cluster.leader().kill()


def restart_every_node(cluster):
    for node in cluster.nodes:
        node.kill()
    cluster.start()


@pytest.mark.parametrize("fault", [kill_the_leader, restart_every_node])
def test_writes_and_bindings_survive(cluster, fault):
    with cluster.connect() as client:
        c, pg = furnish(client)
        token = [client.call("hello", {})["session"], 1]
        finished = begin(client, "a", "b")
        first = begin(client, "a", count=2, token=token)
        client.call("finish", finished)
        client.call("bind", [pg, 100], [c, 10])
        client.call("bind", [pg, 200], [c, 20])
        assert uppers(client) == [2, 4]
        fault(cluster)
    with cluster.connect() as client:
        assert uppers(client) == [2, 4]
        assert writes(client, "state") == ["orphaned"]
        assert begin(client, "a", count=2, token=token) == first
        assert writes(client) == [2]
        read = client.send("read", ["a", "b"])
        assert client.is_waiting(read)
        client.call("finish", first)
        assert client.result(read) == {"ts": [c, 3], "ready": True}
        assert [client.call("reclock", [pg, lsn], "c")[1] for lsn in (99, 100)] == [10, 20]
        assert refusal(client, "bind", [pg, 300], [c, 20]).code == "invalid_argument"


def test_a_write_that_stays_open_is_not_lost_with_later_ones(node):
    with node.connect() as client:
        client.sql(
            "CREATE TIME DOMAIN c (TYPE COUNTER)",
            "CREATE COLLECTION patient (TIME DOMAIN c, UPPER AUTO)",
            "CREATE COLLECTION hasty (TIME DOMAIN c, UPPER AUTO, WRITE TIMEOUT '1ms')",
            "SELECT next_ts() FOR patient",
        )
        for request in [client.send("sql", "SELECT next_ts() FOR hasty") for _ in range(1100)]:
            client.result(request)
        eventually(lambda: len(client.sql("SHOW WRITES")) == 1)
        client.sql("FINISH WRITE 1::c")
        with pytest.raises(RpcError, match="hold_lost"):
            client.sql("FINISH WRITE 2::c")

"""The RPC option `domain`, on which the clients' typed handles rely."""

import pytest

from rpc import RpcError


def make_domain(connection, name, kind="COUNTER"):
    connection.sql(f"CREATE TIME DOMAIN {name} (TYPE {kind})")
    return [name, connection.call("ts", name)[0]]


def code_of(connection, *call):
    with pytest.raises(RpcError) as raised:
        connection.call(*call)
    return raised.value.code


@pytest.mark.parametrize("through_follower", [False, True])
def test_calls_that_differ_in_it_are_not_merged(make_cluster, through_follower):
    cluster = make_cluster(3).start()
    node = cluster.followers()[0] if through_follower else cluster.leader()
    with node.connect() as connection:
        d, other = make_domain(connection, "d"), make_domain(connection, "other")
        guards = [d, d, d, other, other, other, ["other", d[1]], ["d", other[1]]] * 50
        sent = [connection.send("next", "d", 1, {"domain": guard}) for guard in guards]
        for request, guard in zip(sent, guards, strict=True):
            if guard == d:
                connection.result(request)
            else:
                with pytest.raises(RpcError, match="the call is for"):
                    connection.result(request)
        assert connection.call("next", "d", 1) == [d[1], guards.count(d) + 1]


def test_it_outlasts_forks_but_not_a_drop(node):
    with node.connect() as connection:
        first = make_domain(connection, "pg", "PG_LSN")
        connection.sql("ALTER TIME DOMAIN pg RESTART AT '0/0'")
        second = ["pg", connection.call("ts", "pg")[0]]
        connection.sql(*["ALTER TIME DOMAIN pg RESTART AT '0/0'"] * 20)
        for guard in first, second:
            assert connection.call("ts", "pg", {"domain": guard})[1] == 0
        connection.sql("DROP TIME DOMAIN pg")
        make_domain(connection, "pg", "PG_LSN")
        assert code_of(connection, "ts", "pg", {"domain": second}) == "domain_mismatch"


def test_it_covers_a_schema_and_refuses_nonsense(node):
    with node.connect() as connection:
        d, _ = make_domain(connection, "d"), make_domain(connection, "other")
        connection.sql("CREATE COLLECTION s.a (TIME DOMAIN d)")
        connection.call("claim", ["s.*"], {"domain": d})
        connection.sql("CREATE COLLECTION s.b (TIME DOMAIN other)")
        assert code_of(connection, "advance", [["s.*", None]], {"domain": d}) == "domain_mismatch"
        malformed = [{"domain": bad} for bad in ("d", ["d"], ["d", 0], ["d", 2**32], [1, 1])]
        for options in [*malformed, {"domains": []}, {"domains": [d], "domain": d}]:
            assert code_of(connection, "claim", ["s.a"], options) == "invalid_argument"

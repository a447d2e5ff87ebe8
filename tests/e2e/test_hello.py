"""What `hello` says of the cluster and of its log, to a client in any language."""

import pytest

import pg
import web
from cluster import eventually
from rpc import RpcError


def refusal(connection, method, *params):
    with pytest.raises(RpcError) as caught:
        connection.call(method, *params)
    return caught.value


def test_every_node_refuses_a_client_of_another_cluster(cluster, node):
    with node.connect() as connection:
        other = connection.call("hello")["cluster"]
    with cluster.connect() as connection:
        own = connection.call("hello")["cluster"]
    assert own != other
    for member in cluster.nodes:
        eventually(lambda: member.status()["cluster"] == own)
        with member.connect() as connection:
            hello = connection.pack("hello", {"cluster": other})
            connection.socket.sendall(hello + connection.pack("sql", "CREATE COLLECTION a"))
            with pytest.raises(RpcError) as caught:
                connection.result(1)
            assert (caught.value.code, caught.value.details) == ("wrong_cluster", {"cluster": own})
            assert own in caught.value.message and other in caught.value.message
    with cluster.connect() as connection:
        assert connection.call("hello", {"cluster": own.upper()})["ancestors"] == []
        assert connection.sql("SHOW COLLECTIONS") == []
        for malformed in "", "prod", own[1:], own + "0", "0" * 16, "-" + own[1:]:
            assert refusal(connection, "hello", {"cluster": malformed}).code == "invalid_argument"


def test_a_postgres_connection_may_name_its_cluster(pg_node, pg_dial, pg_connect):
    own = pg_node.status()["cluster"]
    assert pg_connect(pg_node, options=f"-c cluster={own}").sql("SELECT 1") == [["1"]]
    answer = pg_dial(pg_node).last_words(pg.startup(options="-c cluster=0123456789abcdef"))
    assert answer.fatal == "57P03" and own in answer[-1][1]["M"]


def test_a_timestamp_of_another_cluster_is_refused(make_cluster):
    first, second = (make_cluster(1).start() for _ in range(2))
    with first.connect() as micros, second.connect() as lsns:
        micros.sql("CREATE TIME DOMAIN d (TYPE TIMESTAMP(6))")
        lsns.sql("CREATE TIME DOMAIN d (TYPE PG_LSN)")
        assert refusal(lsns, "finalize", "d", micros.call("ts", "d")).code == "domain_mismatch"
        assert lsns.call("ts", "d")[1] == 0


def test_a_position_in_the_log_is_good_at_every_later_leader_and_no_other_is(make_cluster):
    cluster = web.with_http(make_cluster()).start()
    with cluster.connect() as connection:
        first = connection.call("hello", {"seen": [0, 0]})["seen"]
        connection.sql("CREATE TIME DOMAIN n (TYPE COUNTER)")
        method, (index, epoch) = connection.notifications[-1]
        assert method == "seen" and index > first[0] and epoch == first[1]
    cluster.leader().kill()
    leader = cluster.leader()
    with leader.connect() as connection:
        later = connection.call("hello", {"seen": [index, epoch]})["seen"]
        assert later[0] > index and later[1] != epoch
    strange = [index, epoch ^ 1], [later[0], epoch], [later[0] + 10**6, later[1]]
    for seen in strange:
        with leader.connect() as connection:
            assert refusal(connection, "hello", {"seen": seen}).code == "went_back"
    assert "has seen a part of the log that this cluster lacks" in leader.log()
    assert web.Metrics(leader)("rollback_refusals_total") == len(strange)

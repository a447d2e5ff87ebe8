"""Tokens of timestamps and hybrid domains, through a gateway and across a restart."""

import time

import pytest

from rpc import RpcError

COUNTER_BITS = 18


def test_a_token_stands_for_a_timestamp_on_any_node(make_cluster):
    cluster = make_cluster(3).start()
    with cluster.followers()[0].connect() as client:
        client.sql("CREATE COLLECTION a (UPPER AUTO)", "CREATE TIMELINE t (POLICY fast)")
        client.sql("CREATE TIME DOMAIN n (TYPE COUNTER)")
        asked = [
            client.send("sql", f"SELECT next_ts(){cast}") for cast in ("", "::text", "", "::text")
        ]
        answers = [client.result(request) for request in asked]
        assert [len(answer["columns"]) for answer in answers] == [3, 1, 3, 1]
        token = answers[3]["rows"][0][0]
        written = [1, int(token[9:], 16)]
        assert written[1] > answers[2]["rows"][0][0]
        client.call("next")
        assert client.call("read", ["a"], {"timeline": "t", "after": token})["ts"] == written
        with pytest.raises(RpcError, match="domain_mismatch"):
            client.call("finalize", "n", token)


def test_a_hybrid_domain_follows_the_clock_and_outlives_its_nodes(make_cluster):
    cluster = make_cluster(3).start()
    with cluster.followers()[0].connect() as client:
        client.sql("CREATE TIME DOMAIN pd (TYPE HYBRID)", "CREATE TIMELINE t (TTL '1h')")
        before_ms = time.time() * 1000
        first = client.call("next", "pd", 1000)[1]
        assert before_ms - 1000 <= first >> COUNTER_BITS <= time.time() * 1000 + 1000
    for node in cluster.nodes:
        node.kill()
    for node in cluster.nodes:
        node.start()
    with cluster.leader().connect() as client:
        assert client.call("next", "pd")[1] >= first + 1000
        assert client.call("sql", "SHOW TIME DOMAINS LIKE 'pd'")["rows"][0][2] == "HYBRID"
        assert client.call("sql", "SHOW TIMELINES LIKE 't'")["rows"][0][-1] == "1h"

"""Wall clocks that step, under real nodes."""

import csv
import json
import subprocess
import time

import pytest

import web
from cluster import eventually

YEAR_S = 365 * 86400


class WallClock:
    """That of one node, which must not have started yet."""

    def __init__(self, node, build):
        self.path = node.data.parent / "offset"
        node.environment = {
            "LD_PRELOAD": str(build / "clock_offset.so"),
            "TIDELINE_CLOCK_OFFSET": str(self.path),
        }

    def set(self, offset_s):
        draft = self.path.with_suffix(".new")
        draft.write_text(str(offset_s * 1000))
        draft.replace(self.path)


@pytest.fixture
def make_clocked(make_cluster, build):
    def make(size, offset_s=0):
        cluster = make_cluster(size)
        clocks = [WallClock(node, build) for node in cluster.nodes]
        for clock in clocks:
            clock.set(offset_s)
        return web.with_http(cluster), clocks

    return make


def lead_s(connection):
    return connection.call("ts", None)[1] / 1000 - time.time()


def keep_things(connection):
    connection.sql(
        "CREATE COLLECTION kept (UPPER AUTO, RETAIN HISTORY '7 days')",
        "CREATE COLLECTION written (UPPER AUTO, WRITE TIMEOUT '1h')",
        "CREATE HOLD h ON (written) (TTL '24h')",
        "SELECT next_ts() FOR written",
    )


def names_of_holds(connection):
    return [hold["name"] for hold in connection.sql("SHOW HOLDS")]


def steps_in_status(binary, node):
    command = [binary, "status", "--connect", node.address, "--format", "csv"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    rows = csv.DictReader(printed.splitlines())
    return {row["address"]: int(row["clock_step_ms"]) / 1000 for row in rows}


def test_a_glitch_of_most_clocks_changes_nothing_and_is_logged(make_clocked, binary):
    cluster, clocks = make_clocked(3)
    with cluster.connect() as connection:
        keep_things(connection)
        since = connection.since("kept")
        for clock in clocks[:2]:
            clock.set(YEAR_S)
        time.sleep(1)
        assert abs(lead_s(connection)) < 30
        for node in cluster.nodes[:2]:
            eventually(lambda: "the wall clock stepped forward by 3153" in node.log())
            assert node.status()["clock_step_ms"] // 1000 == pytest.approx(YEAR_S, abs=2)
            assert web.Metrics(node)("clock_step_seconds") == pytest.approx(YEAR_S, abs=2)
            shown = json.loads(web.get(node, "/status.json").text)
            assert shown["clock_step_ms"] / 1000 == pytest.approx(YEAR_S, abs=2)
        steps = dict(zip(cluster.addresses, [YEAR_S, YEAR_S, 0]))
        assert steps_in_status(binary, cluster.nodes[2]) == pytest.approx(steps, abs=2)
        for clock in clocks[:2]:
            clock.set(0)
        for node in cluster.nodes[:2]:
            eventually(lambda: node.status()["clock_step_ms"] == 0)
            assert web.Metrics(node)("clock_steps_total") == 1
        assert abs(lead_s(connection)) < 30
        assert names_of_holds(connection) == ["h"]
        assert len(connection.sql("SHOW WRITES")) == 1
        assert connection.since("kept") == since


def test_an_accepted_step_moves_the_oracle_and_uses_up_no_timeout(make_clocked):
    cluster, clocks = make_clocked(3)
    with cluster.connect() as connection:
        keep_things(connection)
        for clock in clocks:
            clock.set(YEAR_S)
        eventually(lambda: all(node.status()["clock_step_ms"] for node in cluster.nodes))
        connection.sql("ALTER CLUSTER ACCEPT CLOCK")
        assert lead_s(connection) == pytest.approx(YEAR_S, abs=30)
        eventually(lambda: not any(node.status()["clock_step_ms"] for node in cluster.nodes))
        eventually(lambda: connection.since("kept") / 1000 > time.time(), "a sweep")
        assert names_of_holds(connection) == ["h"]
        assert len(connection.sql("SHOW WRITES")) == 1


def test_a_hold_made_in_1970_has_the_rest_of_its_ttl_once_the_clock_is_set(make_clocked):
    cluster, (clock,) = make_clocked(1, 100 - int(time.time()))
    with cluster.connect() as connection:
        keep_things(connection)
        assert connection.sql("SHOW HOLDS")[0]["expires_at"].startswith("1970-01-02")
        clock.set(0)
        assert abs(lead_s(connection)) < 30
        eventually(lambda: connection.since("kept") > 10**12, "a sweep")
        (hold,) = connection.sql("SHOW HOLDS")
        (tomorrow,) = connection.sql("SELECT now() + '24h'")
        (close,) = connection.sql(
            f"SELECT '{hold['expires_at']}'::mz_epoch_ms + '1min' > {tomorrow['ts']}"
        )
        assert list(close.values()) == [True] and hold["expires_at"] <= tomorrow["time"]


def test_neither_downtime_nor_a_freeze_uses_up_a_ttl(node):
    with node.connect() as connection:
        connection.sql("CREATE COLLECTION a (UPPER AUTO)", "CREATE HOLD h ON (a) (TTL '4s')")
    node.stop()
    time.sleep(4)
    node.start()
    eventually(node.serves)
    node.pause()
    time.sleep(4)
    node.resume()
    with node.connect() as connection:
        assert names_of_holds(connection) == ["h"]
        eventually(lambda: names_of_holds(connection) == [], "the TTL to run out")


def test_the_leader_logs_once_that_a_method_waited_for_the_clock(node):
    with node.connect() as client:
        client.call("hello", {"application": "loader"})
        for _ in range(4):
            client.call("next", None, 100)
    (line,) = [line for line in node.log().splitlines() if "keep strict reads prompt" in line]
    assert "(loader)" in line
    assert "HYBRID or TIMESTAMP(9)" in line

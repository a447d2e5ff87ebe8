"""`tideline bench`: its check of order, its exit statuses, and leader changes."""

import collections
import contextlib
import itertools
import json
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from certificates import Authority
from cluster import address_of, eventually, reserve_port
from mock_leader import mock_leader

ROOT = Path(__file__).resolve().parents[2]
PATIENCE_S = 120
WIRE, LIBRARY = [], ["--merge"]
DRIVERS = pytest.mark.parametrize("driver", [WIRE, LIBRARY], ids=["wire", "library"])


def bench(binary, address, *flags, connections=2, pipeline=4):
    command = [binary, "bench", "--connect", address]
    command += ["--connections", str(connections), "--pipeline", str(pipeline)]
    return subprocess.run([*command, *flags], capture_output=True, text=True, timeout=PATIENCE_S)


def side_by_side(check, *cases):
    """A run lasts at least a second, so those that do not disturb each other share one."""
    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(check, cases))


class Counter:
    """Honest, but for one step of `slip` once it has passed 200."""

    def __init__(self, start=0, slip=0):
        self.last, self.slip = start, slip

    def __call__(self, connection, count):
        if self.last > 200:
            self.last, self.slip = self.last + self.slip, 0
        self.last += count
        return self.last - max(count - 1, 0)


def test_an_honest_server_passes(binary):
    def check(case):
        driver, (op, start) = case
        with mock_leader(Counter(start)) as address:
            done = bench(binary, address, "--seconds", "1", "--format", "json", "--op", op, *driver)
        assert done.returncode == 0, done
        result = json.loads(done.stdout)
        rate = result["calls"] / result["seconds"]
        assert result["rate"] == pytest.approx(rate, rel=0.01, abs=1), done
        assert 0 < result["p50_us"] <= result["p99_us"] <= result["max_us"], done
        assert "1 of 1 s" in done.stderr, done

    starts = [("next", -300), ("next", 2**62), ("ts", 7)]
    side_by_side(check, *itertools.product([WIRE, LIBRARY], starts))


@DRIVERS
@pytest.mark.parametrize("slip", [-1, -100])
def test_a_repeat_or_a_step_back_fails(binary, driver, slip):
    with mock_leader(Counter(slip=slip)) as address:
        done = bench(binary, address, "--seconds", "60", *driver, connections=1)
    assert (done.returncode, done.stdout) == (1, "")
    assert "order violated" in done.stderr


@DRIVERS
def test_order_on_each_connection_is_not_enough(binary, driver):
    counters = collections.defaultdict(lambda: Counter(len(counters) * 10**9))
    with mock_leader(lambda connection, count: counters[connection](connection, count)) as address:
        done = bench(binary, address, "--seconds", "60", *driver)
    assert done.returncode == 1
    assert "on another connection" in done.stderr


def test_a_timestamp_inside_an_earlier_calls_range_fails(binary):
    starts = itertools.count(step=2)
    with mock_leader(lambda connection, count: next(starts)) as address:
        done = bench(binary, address, "--seconds", "60", "--counts", "1,2,3", connections=1)
    assert (done.returncode, done.stdout) == (1, "")
    assert "order violated" in done.stderr


def test_no_cluster_exits_3(binary):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = bench(binary, f"127.0.0.1:{unused.getsockname()[1]}")
    assert done.returncode == 3
    assert "no node answered" in done.stderr


def test_wrong_usage_exits_2(binary):
    with mock_leader(Counter()) as address:
        for done, cause in [
            (bench(binary, "no-port"), "HOST:PORT"),
            (bench(binary, address, "--op", "sleep"), "sleep"),
            (bench(binary, address, connections=9999, pipeline=9999), "at most"),
            (bench(binary, address, "--op", "read"), "needs --collections"),
            (bench(binary, address, "--collections", "a"), "takes no --collections"),
            (bench(binary, address, "--op", "read", "--collections", "a", "--merge"), "--merge"),
            (bench(binary, address, "--counts", "1,0"), "--counts takes"),
            (bench(binary, address, "--counts", "1,"), "--counts takes"),
            (bench(binary, address, "--counts", "1," * 64 + "1"), "--counts takes up to 64"),
            (bench(binary, address, "--op", "ts", "--counts", "2"), "takes no --counts"),
            (bench(binary, address, "--op", "write", "--timeline", "a"), "takes no --timeline"),
            (bench(binary, address, "--frontiers", "5"), "takes no --frontiers"),
            (bench(binary, address, "--op", "advance", "--timeline", "a"), "takes no --timeline"),
            (bench(binary, address, "--op", "advance", pipeline=9999), "--frontiers may be"),
        ]:
            assert done.returncode == 2
            assert cause in done.stderr


def await_progress(programs, flowing):
    """Reads each until a second in which calls were answered, or in which none was."""
    for program in programs:
        for line in program.stderr:
            assert "calls per second" in line
            if (" 0 calls" not in line) == flowing:
                break
        else:
            pytest.fail(f"{program.args} ended")


@contextlib.contextmanager
def started(*command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as program:
        try:
            yield program
        finally:
            program.kill()


def interrupt(program):
    program.send_signal(signal.SIGINT)
    output, errors = program.communicate(timeout=PATIENCE_S)
    assert program.returncode == 0, errors
    result = json.loads(output)
    assert result["seconds"] < PATIENCE_S
    return result


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_it_follows_the_leader(binary, cluster, fault):
    leader, follower = cluster.leader(), cluster.followers()[0]
    command = [binary, "bench", "--connect", cluster.connect_flag, "--seconds", str(PATIENCE_S)]
    command += ["--format", "json"]
    with started(*command, *WIRE) as wire, started(*command, *LIBRARY) as library:
        await_progress([wire, library], flowing=True)
        follower.pause()  # so that the outage lasts until it has been seen
        getattr(leader, fault)()
        await_progress([wire, library], flowing=False)
        follower.resume()
        await_progress([wire, library], flowing=True)
        assert interrupt(wire)["lost"] > 0
        assert interrupt(library)["lost"] == 0, "libtideline sends a call again"


def test_an_unknown_timeline_fails(binary, node):
    done = bench(binary, node.address, "--timeline", "nowhere")
    assert done.returncode == 1
    assert "nowhere" in done.stderr


def test_reads_are_measured_and_let_go_of_their_holds(binary, make_cluster):
    # A connection has four calls under way, so any hold that stayed would soon be refused.
    (node,) = make_cluster(1, ("--max-session-objects", "8")).start().nodes
    with node.connect() as client:
        client.sql("CREATE COLLECTION a (UPPER now() + '1h')", 'CREATE TIMELINE "Odd ""name"')

    def check(op):
        flags = ["--op", op, "--collections", "a", "--timeline", 'Odd "name']
        done = bench(binary, node.address, *flags, "--seconds", "1", "--format", "json")
        assert done.returncode == 0, done
        assert json.loads(done.stdout)["calls"] > 2 * 8, done

    side_by_side(check, "read", "acquire", "begin")


def test_count_moves_a_counter(binary, node):
    done = bench(binary, node.address, "--op", "count", "--seconds", "1", "--format", "json")
    assert done.returncode == 0, done.stderr
    with node.connect() as client:
        _, ticks = client.call("ts", "bench_counter")
    assert 0 <= ticks - json.loads(done.stdout)["calls"] <= 2 * 4


def possible_sums(done, counts):
    """Of what one connection asked for, which had up to four calls under way at the end."""
    calls = json.loads(done.stdout)["calls"]
    ends = [divmod(calls + more, len(counts)) for more in range(5)]
    return [rounds * sum(counts) + sum(counts[:rest]) for rounds, rest in ends]


@DRIVERS
def test_calls_take_their_counts_in_turn(binary, node, driver):
    flags = ["--op", "count", "--counts", "1,2,6", "--seconds", "1", "--format", "json", *driver]
    done = bench(binary, node.address, *flags, connections=1)
    assert done.returncode == 0, done.stderr
    with node.connect() as client:
        _, ticks = client.call("ts", "bench_counter")
    assert ticks in possible_sums(done, [1, 2, 6])


def test_writes_are_opened_and_all_finished(binary, node):
    done = bench(binary, node.address, "--op", "write", "--seconds", "1", "--format", "json")
    assert done.returncode == 0, done.stderr
    with node.connect() as client:
        assert client.call("sql", "SHOW WRITES")["rows"] == []
        assert client.call("read", ["bench_writes"], {"wait": False})["ready"]
        client.sql("CLOSE COLLECTION bench_writes")
    done = bench(binary, node.address, "--op", "write")
    assert done.returncode == 1 and "bench_writes" in done.stderr


def test_redis_gets_the_same_load(build, tmp_path):
    def run(*command):
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)

    with reserve_port() as reservation:
        host, port = address_of(reservation).split(":")
        load = [build / "redis-load", f"{host}:{port}", "1", "4", "1"]
        cli = ["redis-cli", "-h", host, "-p", port]
        assert "refused" in run(*load, "1").stderr
        with started("redis-server", "--bind", host, "--port", port, "--dir", tmp_path):
            eventually(lambda: run(*cli, "ping").returncode == 0)
            for counts in [1], [1, 2, 60]:
                run(*cli, "set", "counter", "0")
                done = run(*load, ",".join(map(str, counts)))
                assert done.returncode == 0, done.stderr
                assert int(run(*cli, "get", "counter").stdout) in possible_sums(done, counts)
            run(*cli, "set", "counter", "text")
            done = run(*load, "1")
            assert done.returncode == 1 and "not an integer" in done.stderr


def test_advance_moves_every_frontier_in_every_call(binary, node):
    flags = ["--op", "advance", "--frontiers", "3", "--seconds", "1", "--format", "json"]
    with node.connect() as client:
        uppers = []
        for _ in range(2):
            done = bench(binary, node.address, *flags)
            assert done.returncode == 0, done.stderr
            frontiers = client.call("frontiers", ["bench0.*", "bench1.*"])
            uppers.append([frontier["upper"][1] for frontier in frontiers])
        assert len(uppers[0]) == 2 * 3 and 1 < min(uppers[0]) <= max(uppers[0]) < min(uppers[1])
        result = json.loads(done.stdout)
        assert result["frontier_rate"] == pytest.approx(3 * result["rate"], abs=3)

        client.sql("ADVANCE COLLECTION bench1.c2 TO now() + '1h'")
    done = bench(binary, node.address, *flags)
    assert (done.returncode, done.stdout) == (1, "")
    assert "did not move" in done.stderr


def test_reads_that_wait_or_are_refused_fail(binary, node):
    with node.connect() as client:
        client.sql("CREATE COLLECTION stalled", "CREATE COLLECTION a (UPPER now() + '1h')")
        client.sql("CREATE TIMELINE narrow (COLLECTIONS (stalled))")
    for flags, cause in [
        (["--collections", "nowhere"], "nowhere"),
        (["--collections", "a,stalled"], "would wait"),
        (["--collections", "a", "--timeline", "narrow"], "outside this transaction's read set"),
    ]:
        done = bench(binary, node.address, "--op", "begin", *flags)
        assert (done.returncode, done.stdout) == (1, "")
        assert cause in done.stderr


def test_the_comparison_of_populations_runs(binary):
    script = [sys.executable, ROOT / "bench" / "scale.py", "--runs", "1", "--seconds", "1"]
    script += ["--collections", "1000", "--program", binary]
    done = subprocess.run(script, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stderr
    assert "large: 1,000 collections, 100 timelines, 1,000 holds" in done.stdout
    assert "begin, timeline" in done.stdout and "failover" in done.stdout


def test_it_logs_in_under_tls(binary, make_cluster, tmp_path):
    authority = Authority(tmp_path / "authority")
    password = tmp_path / "password"
    password.write_text("a secret\n")
    (node,) = authority.secure(make_cluster(1, ["--admin-password-file", password])).nodes
    node.start()
    eventually(lambda: node.status()["role"] == "leader")
    with node.connect() as client:
        client.call("hello", {"user": "admin", "password": "a secret"})
        client.sql("CREATE COLLECTION a (UPPER now() + '1h')")
    tls, login = ["--tls-ca", authority.ca], ["--user", "admin", "--password-file", password]

    def check(case):
        flags, pipeline = case
        flags = [*flags, *tls, *login, "--seconds", "1", "--format", "json"]
        done = bench(binary, node.address, *flags, pipeline=pipeline)
        assert done.returncode == 0, done
        assert json.loads(done.stdout)["lost"] == 0, done

    # The deep pipeline is more than TLS takes in one write.
    begin = ["--op", "begin", "--collections", "a"]
    side_by_side(check, (WIRE, 4), (WIRE, 20_000), (begin, 4), (LIBRARY, 4))
    refused = bench(binary, node.address, *tls)
    assert refused.returncode == 1 and "TIDELINE_USER" in refused.stderr


def test_running_out_of_descriptors_fails(binary, node):
    command = ["prlimit", "--nofile=64", binary, "bench", "--connect", node.address]
    done = subprocess.run(
        [*command, "--connections", "100"], capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert done.returncode == 1
    assert "lower --connections" in done.stderr


def test_the_benchmark_of_the_history_runs(binary):
    script = [sys.executable, ROOT / "bench" / "history.py", "--program", binary]
    script += ["--rows", "100000", "--runs", "1", "--seconds", "1"]
    done = subprocess.run(script, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"Fewer rows scanned: ([\d.]+)%", done.stdout)[1]) > 50
    read = re.search(r"^holder.application +1 +([\d,]+) +([\d,]+)$", done.stdout, re.MULTILINE)
    assert 3 * int(read[1].replace(",", "")) <= int(read[2].replace(",", ""))
    assert done.stdout.count("run by run") == 2

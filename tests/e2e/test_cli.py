"""The `tideline` program without a terminal: formats, scripts, exit statuses and signals."""

import csv
import io
import json
import os
import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from cluster import eventually
from rpc import PATIENCE_S

SCRIPT = """\
CREATE TIME DOMAIN steps (TYPE COUNTER);
CREATE TIMELINE "Größe; 1" (TIME DOMAIN steps);
SELECT next_ts(3, '"Größe; 1"');
SELECT ts('"Größe; 1"');
"""
SCRIPT_ROWS = [{"ts": ts, "domain": "steps", "time": str(ts)} for ts in (1, 3)]
STALLED = "CREATE COLLECTION stalled; SELECT ts() FROM stalled;\n"


@pytest.fixture
def run(binary, tmp_path):
    def run_program(*arguments, stdin=b"", merged=False, **variables):
        done = subprocess.run(
            [binary, *arguments],
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merged else subprocess.PIPE,
            cwd=tmp_path,
            env={**os.environ, **variables},
            timeout=PATIENCE_S,
        )
        return done.returncode, done.stdout.decode(), (done.stderr or b"").decode()

    return run_program


@pytest.fixture
def start(binary, tmp_path):
    """Starts the program on pipes, with `tmp_path` as its temporary directory."""
    processes = []

    def start_program(*arguments):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = {**os.environ, "TMPDIR": str(tmp_path)}
        # The tests may themselves run under nohup, which the program respects.
        command = ["env", "--default-signal", binary, *arguments]
        processes.append(subprocess.Popen(command, bufsize=0, env=environment, **pipes))
        return processes[-1]

    yield start_program
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def dead_address():
    """Bound and not listening, so that connections are refused and nobody else can take it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


def read_line(stream):
    assert select.select([stream], [], [], PATIENCE_S)[0], "no output came"
    return stream.readline().decode()


def objects(output):
    return [json.loads(line) for line in output.splitlines()]


def show_timelines(run, names, output_format):
    quoted = ['"' + name.replace('"', '""') + '"' for name in names]
    script = "".join(f"CREATE TIMELINE {name};" for name in quoted) + "SHOW TIMELINES"
    status, output, errors = run("dev", "--format", output_format, "-c", script)
    assert (status, errors) == (0, "")
    return output


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "Usage: tideline COMMAND"),
        (["stauts"], 'did you mean "status"?'),
        (["sql", "--fromat", "csv"], "did you mean --format?"),
        (["sql", "--format", "xml"], "table|csv|json"),
        (["sql", "--connect"], "--connect needs a value"),
        (["sql", "--connect", "nowhere"], "HOST:PORT"),
        (["status", "--connect", "nowhere"], "HOST:PORT"),
        (["dev", "SELECT 1"], "unexpected argument"),
        (["dev", "-c", "SELECT 1", "-c", "SELECT 2"], "given twice"),
        (["dev", "-c", "SELECT 1", "-f", "x.sql"], "not both"),
        (["dev", "--nodes", "0"], "from 1 to 7"),
        (["serve"], "--data DIR is required"),
        (["serve", "--data", "d", "--election-timeout-ms", "1s"], "from 20 to 60000"),
        (["serve", "--data", "d", "--listen", "nowhere"], "HOST:PORT"),
    ],
)
def test_wrong_usage_exits_2(run, arguments, message):
    status, output, errors = run(*arguments)
    assert (status, output) == (2, "")
    assert message in errors


def test_help_and_version(run):
    assert run("--version")[1].startswith("tideline 0.")
    for command in ("serve", "dev", "sql", "status"):
        assert command in run("--help")[1]
        status, output, _ = run(command, "--help")
        assert status == 0 and output.startswith(f"Usage: tideline {command}")


@pytest.mark.parametrize("command", ["sql", "status"])
def test_no_cluster_exits_3(run, dead_address, command):
    status, output, errors = run(command, TIDELINE_CONNECT=dead_address)
    assert (status, output) == (3, "")
    assert dead_address in errors and "tideline serve" in errors


def test_serve_on_a_taken_address_exits_1(run, dead_address):
    status, _, errors = run("serve", "--data", "d", "--listen", dead_address)
    assert status == 1 and dead_address in errors


@pytest.mark.parametrize("path, message", [("missing.sql", "No such file"), (".", "directory")])
def test_an_unreadable_script_exits_1(run, path, message):
    status, _, errors = run("dev", "-f", path)
    assert status == 1 and message in errors


def test_table_aligns_wide_characters(run):
    script = "CREATE TIME DOMAIN 時間時間 (TYPE COUNTER); SELECT 1234::時間時間"
    assert run("dev", "-c", script)[1] == (
        "CREATE TIME DOMAIN\n"
        " ts   | domain   | time\n"
        "------+----------+------\n"
        " 1234 | 時間時間 | 1234\n"
        "(1 row)\n\n"
    )


def test_csv_quotes_and_defuses_formulas(run):
    output = show_timelines(run, ['a,"b"', "two\nlines", "=1+1", " @x", "-5"], "csv")
    assert output.startswith("name,domain,") and output.endswith("\r\n")
    names = {row["name"] for row in csv.DictReader(io.StringIO(output, newline=""))}
    assert names == {'a,"b"', "two\nlines", "'=1+1", "' @x", "-5", "mz_system"}


def test_json_keeps_text_and_integers_exact(run):
    name = 'a"\\\n\x1b\u009b\u2028é😀'
    assert name in [row["name"] for row in objects(show_timelines(run, [name], "json"))]
    output = run("dev", "--format", "json", "-c", f"SELECT {2**63 - 1}")[1]
    assert list(json.loads(output).values()) == [2**63 - 1]


@pytest.mark.parametrize("output_format", ["table", "csv", "json"])
def test_control_characters_are_escaped_everywhere(run, output_format):
    name = '"\x1b[2J\u009b\u202e"'
    script = f"CREATE TIMELINE {name}; SHOW TIMELINES; DROP HOLD {name}; {name}"
    flags = ["--format", output_format, "--echo", "--continue-on-error"]
    _, output, _ = run("dev", *flags, "-c", script, merged=True)
    assert output.count("[2J") >= 5
    assert not set(output) & set("\x1b\u009b\u202e")


def test_a_script_stops_at_an_error_and_points_at_it(run, tmp_path):
    (tmp_path / "a.sql").write_bytes(
        "BEGIN;\r\n-- note\r\nSET timeline\r\n\t= 時 x;COMMIT".encode()
    )
    status, output, errors = run("dev", "-f", "a.sql")
    assert (status, output) == (1, "BEGIN\n")
    assert errors == (
        'ERROR: syntax_error: expected "," or the end of the statement, found "x"\n'
        "a.sql:4:  = 時 x;\n"
        "               ^\n"
    )


def test_a_long_line_is_cut_around_the_place(run):
    names = ", ".join(["é"] * 200)
    _, line, caret = run("dev", "-c", f"SUBSCRIBE {names} ? {names}")[2].splitlines()
    assert len(line) < 160 and line[caret.index("^")] == "?"


def test_echo_and_errors_keep_their_order(run):
    script = "BEGIN; DROP HOLD h;\n\\nonsense\nCOMMIT"
    status, output, _ = run("dev", "--echo", "--continue-on-error", "-c", script, merged=True)
    assert status == 1
    starts = [line.split(":")[0] for line in output.splitlines()]
    assert starts == [
        "BEGIN;",
        "BEGIN",
        "DROP HOLD h;",
        "ERROR",
        "\\nonsense",
        "ERROR",
        "COMMIT",
        "COMMIT",
    ]


@pytest.mark.parametrize(
    "script",
    [
        SCRIPT.encode(),
        SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
        SCRIPT.replace("\n", " -- it's; done\r").encode(),
        SCRIPT.replace("\n", "\r\n").encode("utf-16"),
        SCRIPT.encode("utf-16-be"),
        SCRIPT.replace("SELECT ", "/* ; /* ' */ */ select\u00a0").rstrip(";\n").encode(),
    ],
    ids=["clean", "bom-crlf", "cr-comments", "utf-16", "utf-16-no-bom", "untidy"],
)
def test_a_messy_script_runs_like_a_clean_one(run, script):
    status, output, errors = run("dev", "--format", "json", stdin=script)
    assert (status, objects(output), errors) == (0, SCRIPT_ROWS, "")


@pytest.mark.parametrize(
    "script", [SCRIPT.encode("latin-1"), SCRIPT.encode("utf-32"), b"\xff\xfeS\x00\x00\xd8"]
)
def test_other_encodings_are_refused(run, script):
    status, _, errors = run("dev", stdin=script)
    assert status == 1 and "as UTF-8" in errors


def test_statements_run_as_they_arrive_and_dev_cleans_up(start, tmp_path):
    dev = start("dev", "--nodes", "3", "--format", "json")
    for number in (1, 2):
        dev.stdin.write(f"SELECT {number};".encode())
        assert list(json.loads(read_line(dev.stdout)).values()) == [number]
    assert len(list(tmp_path.glob("tideline-dev-*/node*"))) == 3
    dev.communicate(timeout=PATIENCE_S)
    assert dev.returncode == 0 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_waiting_script_and_dev_cleans_up(start, tmp_path, stop):
    dev = start("dev")
    dev.stdin.write(STALLED.encode())
    waiting = read_line(dev.stderr)
    assert waiting.startswith("WAITING: ") and "stalled" in waiting
    dev.send_signal(stop)
    assert dev.wait(PATIENCE_S) == -stop
    assert not list(tmp_path.iterdir())


def test_a_closed_output_ends_a_script_quietly(start, tmp_path):
    dev = start("dev")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), dev.stdout.fileno())
    dev.stdin.write(b"SELECT 1;")
    assert dev.wait(PATIENCE_S) == 1
    assert dev.stderr.read() == b"" and not list(tmp_path.iterdir())


def test_closed_standard_streams_are_not_reused(binary):
    command = ["sh", "-c", '"$0" dev --echo -c "SELECT 1" <&- >&- 2>&-', binary]
    assert subprocess.run(command, timeout=PATIENCE_S).returncode == 0


def test_the_tour_runs(run):
    tour = Path(__file__).resolve().parents[2] / "scripts" / "tour.sql"
    status, output, errors = run("dev", "--format", "json", "-f", tour)
    assert (status, errors) == (0, "")
    reads = [(row["ts"], row["ready"]) for row in objects(output) if "ready" in row]
    assert reads == [(10, False), (7, True), (7, True)]


def test_status_finds_every_member_and_marks_the_unreachable(run, cluster, dead_address):
    stopped, asked = cluster.followers()
    stopped.stop()
    seeds = f"{dead_address}, {asked.address}"
    status, output, _ = run("status", "--connect", seeds, "--format", "json")
    roles = {row["address"]: row["role"] for row in objects(output)}
    assert status == 0 and sorted(roles) == cluster.addresses
    assert [address for address in roles if roles[address] == "unreachable"] == [stopped.address]


def test_status_says_why_a_node_waits(run, make_cluster):
    cluster = make_cluster()
    cluster.nodes[0].start()
    reason = eventually(lambda: cluster.nodes[0].status()["waiting"])
    rows = objects(run("status", "--connect", cluster.connect_flag, "--format", "json")[1])
    assert {row["waiting"] for row in rows} == {reason, None}


def test_a_session_outlives_its_leader(start, cluster):
    shell = start("sql", "--connect", cluster.followers()[0].address, "--format", "json")
    shell.stdin.write(b"CREATE TEMP TIMELINE mine; SET timeline = mine; SELECT ts();")
    before = json.loads(read_line(shell.stdout))["ts"]
    cluster.leader().kill()
    output, errors = shell.communicate(b"SELECT ts('mine');", timeout=PATIENCE_S)
    assert (shell.returncode, errors) == (0, b"")
    assert json.loads(output)["ts"] >= before

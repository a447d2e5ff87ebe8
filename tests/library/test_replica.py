"""examples/replica, built on the installed library, with a real PostgreSQL primary and replica."""

import contextlib
import itertools
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from cluster import eventually
from manual import example
from programs import output_of

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "bench"))

import postgres  # noqa: E402 (found through the path above)

# One worker runs them all, so that PostgreSQL starts once.
pytestmark = pytest.mark.xdist_group("replica")

EXAMPLE = ROOT / "examples" / "replica"
PATIENCE_S = 120
VALUES = itertools.count(1)
INSERT_LSN = "SELECT pg_current_wal_insert_lsn() - '0/0'"
FLUSH_LSN = "SELECT pg_current_wal_flush_lsn() - '0/0'"
NEXT_TRANSACTION = "SELECT pg_snapshot_xmax(pg_current_snapshot())"
PAGE = 8192
# A commit record takes 40 bytes, and one of these messages 56 more than its text.
SCHEMA = f"""
CREATE TABLE latest AS SELECT 0 AS n;
CREATE TABLE other (n int);
CREATE PROCEDURE end_on_a_page_boundary() LANGUAGE plpgsql AS $$
DECLARE gap int;
BEGIN
    FOR step IN 1..1000 LOOP
        gap := {PAGE} - 40 - ({INSERT_LSN}) % {PAGE};
        EXIT WHEN gap = 0;
        gap := CASE WHEN gap BETWEEN 56 AND 200 THEN gap ELSE 56 END;
        PERFORM pg_logical_emit_message(true, '', repeat('x', gap - 56));
    END LOOP;
END $$"""


@pytest.fixture(scope="module")
def programs(build_project):
    return build_project(EXAMPLE)


@contextlib.contextmanager
def frozen(server, kind):
    """Stops one of the server's background processes for the length of the block."""
    query = f"SELECT pid FROM pg_stat_activity WHERE backend_type = '{kind}' AND wait_event ~ "
    query += "'(Main|Hibernate)$'"
    pid = int(eventually(lambda: server.query(query), f"the {kind} to rest"))
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.fixture(scope="module")
def primary():
    """Wholly idle: the background writer's record every 15 s would rescue a read that is stuck."""
    with postgres.primary(autovacuum="off", checkpoint_timeout="1d") as server:
        server.query(SCHEMA)
        with frozen(server, "background writer"):
            yield server


@pytest.fixture(scope="module")
def replica(primary):
    with postgres.replica(primary) as server:
        yield server


@contextlib.contextmanager
def paused(replica):
    replica.query("SELECT pg_wal_replay_pause()")
    try:
        eventually(lambda: replica.query("SELECT pg_get_wal_replay_pause_state()") == "paused")
        yield
    finally:
        replica.query("SELECT pg_wal_replay_resume()")


class Session:
    def __init__(self, process):
        self.process = process

    def send(self, line):
        self.process.stdin.write(line.encode() + b"\n")

    def answered(self, within_s=0):
        return bool(select.select([self.process.stdout], [], [], within_s)[0])

    def answer(self):
        assert self.answered(PATIENCE_S)
        line = self.process.stdout.readline()
        assert line, "the session failed"
        return line.decode().strip()

    def run(self, line):
        self.send(line)
        return self.answer()

    def write(self, then=""):
        value = next(VALUES)
        self.run(f"UPDATE latest SET n = {value}; {then}")
        return str(value)

    def read(self):
        return self.run("SELECT n FROM latest")


class Site:
    """The example's programs on a Tideline cluster."""

    def __init__(self, programs, cluster, primary, replica, stack):
        self.programs, self.cluster, self.stack = programs, cluster, stack
        self.servers = primary.conninfo, replica.conninfo
        self.start("report", replica.conninfo)

    def start(self, name, *arguments, **options):
        process = subprocess.Popen(
            [self.programs / f"replica_{name}", *arguments],
            env={**os.environ, "TIDELINE_CONNECT": self.cluster.connect_flag},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            **options,
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def session(self, *flags):
        return Session(self.start("session", *flags, *self.servers))

    def rows(self, statement):
        with self.cluster.connect() as connection:
            result = connection.call("sql", statement)
        return [dict(zip(result["columns"], row)) for row in result["rows"]]

    def begin_read_that_waits(self, session):
        session.send("SELECT n FROM latest")
        query = "SHOW SESSIONS LIKE 'replica_session'"
        eventually(lambda: session.answered() or any(row["waiting"] for row in self.rows(query)))
        assert not session.answered(), f"it read {session.answer()} at once"

    def await_report(self, lsn):
        eventually(lambda: any(row["upper"] > lsn for row in self.rows("SHOW COLLECTIONS")))


@pytest.fixture
def make_site(programs, make_cluster, primary, replica):
    """Each test starts with a replica that has caught up."""
    with contextlib.ExitStack() as stack:

        def make(size=1):
            site = Site(programs, make_cluster(size).start(), primary, replica, stack)
            primary.query("INSERT INTO other VALUES (0)")
            site.await_report(int(primary.query(FLUSH_LSN)))
            return site

        yield make


@pytest.fixture
def site(make_site):
    return make_site()


def test_without_tideline_a_read_is_stale(site, replica):
    session = site.session("--no-wait")
    before = session.read()
    with paused(replica):
        assert session.write() != before
        assert session.read() == before


def test_a_read_waits_for_its_own_write_and_for_nobody_elses(site, replica):
    writer, bystander = site.session(), site.session()
    before = bystander.read()
    with paused(replica):
        written = writer.write()
        site.begin_read_that_waits(writer)
        assert bystander.read() == before
    assert writer.answer() == written


def test_on_an_idle_primary_the_commits_own_end_is_enough(site, primary):
    session = site.session()
    primary.query("CALL end_on_a_page_boundary()")  # so that the next commit does not
    before = primary.query(NEXT_TRANSACTION)
    assert session.write() == session.read()
    assert int(primary.query(NEXT_TRANSACTION)) == int(before) + 1


def test_the_manuals_query_is_the_examples(site, primary):
    query = example("docs/read-your-writes.md", "SELECT CASE")
    source = (EXAMPLE / "session.c").read_text().replace('"', " ")
    assert " ".join(query.split()) in " ".join(source.split())
    session = site.session("--lsn", query)
    assert session.write(then="CALL end_on_a_page_boundary()") == session.read()


def test_the_manuals_commands(programs, node, primary, replica, terminal):
    terminal.environment["PATH"] += f":{programs}"
    servers = {"PRIMARY": primary.conninfo, "REPLICA": replica.conninfo}
    terminal.environment.update(servers, TIDELINE_CONNECT=node.address)
    assert terminal.run(example("docs/read-your-writes.md", "replica_report")) == "t\n"


def test_a_commit_that_ends_on_a_page_boundary(site, primary):
    naive = site.session("--lsn", INSERT_LSN)
    naive.write(then="CALL end_on_a_page_boundary()")
    end = int(primary.query(FLUSH_LSN))
    assert end % PAGE == 0
    site.await_report(end)
    site.begin_read_that_waits(naive)

    session = site.session()
    assert session.write(then="CALL end_on_a_page_boundary()") == session.read()


@contextlib.contextmanager
def written_before_an_open_transaction(session, primary):
    """Another transaction writes between the session's commit and its asking for the LSN. That
    one stays open, so nothing flushes its record. Gives the session's value."""
    locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
    primary.query("CALL end_on_a_page_boundary()")  # a page that fills up would be flushed
    with subprocess.Popen(primary.psql(), stdin=subprocess.PIPE, bufsize=0) as other:
        other.stdin.write(b"SELECT pg_advisory_lock(1);\n")
        eventually(lambda: primary.query(locks) == "1")
        value = next(VALUES)
        session.send(f"UPDATE latest SET n = {value}; COMMIT; SELECT pg_advisory_xact_lock(1)")
        eventually(lambda: primary.query(locks) == "2")
        other.stdin.write(b"BEGIN; INSERT INTO other VALUES (0); SELECT pg_advisory_unlock(1);\n")
        session.answer()
        yield str(value)
        other.communicate(b"ROLLBACK;\n", PATIENCE_S)


def test_an_open_transaction_after_the_commit(site, primary):
    naive, session = site.session("--lsn", INSERT_LSN), site.session()
    with written_before_an_open_transaction(naive, primary):
        site.await_report(int(primary.query(FLUSH_LSN)))
        site.begin_read_that_waits(naive)
    with written_before_an_open_transaction(session, primary) as written:
        assert session.read() == written


def test_an_asynchronous_commit(site, primary):
    naive, session = site.session("--lsn", FLUSH_LSN), site.session()
    before = naive.read()
    with frozen(primary, "walwriter"):
        for each in naive, session:
            each.run("SET synchronous_commit = off")
        naive.write()
        assert naive.read() == before
        written = session.write()
        site.begin_read_that_waits(session)
    assert session.answer() == written


def test_sessions_on_a_busy_primary(site):
    sessions = [site.session() for _ in range(4)]
    sessions[0].run("SET synchronous_commit = off")
    for value in itertools.islice(VALUES, 10):
        for number, session in enumerate(sessions):
            session.send(f"INSERT INTO other VALUES ({value * 10 + number})")
            session.send(f"SELECT count(*) FROM other WHERE n = {value * 10 + number}")
        for session in sessions:
            assert [session.answer(), session.answer()] == ["INSERT 0 1", "1"]


def test_the_sessions_place_outlives_tidelines_leader(make_site, replica):
    site = make_site(3)
    session = site.session()
    with paused(replica):
        written = session.write()
        site.cluster.leader().kill()
        site.begin_read_that_waits(session)
    assert session.answer() == written


def test_mistakes_are_named(site, primary, replica):
    ours = primary.conninfo, replica.conninfo
    with postgres.primary() as stranger:
        for arguments, line, status, cause in [
            (["report"], "", 2, "Usage"),
            (["session", "--fast", *ours], "", 2, "Usage"),
            (["report", primary.conninfo], "", 1, "not in recovery"),
            (["session", stranger.conninfo, replica.conninfo], "", 1, "identifiers differ"),
            (["session", primary.conninfo + " password=x", ours[1]], "", 1, "authentication"),
            (["session", *ours], "SELECT n FROM nowhere", 1, '"nowhere" does not exist'),
            (["session", *ours], "BEGIN", 1, "must end on the line"),
            (["session", *ours], "COPY other TO STDOUT", 1, "COPY is not supported"),
            (["session", "--lsn", "SELECT '0/1'", *ours], "TABLE latest", 1, "one integer"),
        ]:
            process = site.start(*arguments, stderr=subprocess.PIPE)
            _, errors = process.communicate(line.encode(), PATIENCE_S)
            assert process.returncode == status and cause in errors.decode(), errors


@contextlib.contextmanager
def nothing_left_behind():
    """Gives a folder for temporary files, which must end up empty and used by no process."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield folder
        assert not os.listdir(folder)
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                assert folder.encode() not in path.read_bytes()


@pytest.fixture
def demo(release_binary):
    return [sys.executable, EXAMPLE / "demo.py", "--program", release_binary]


def test_the_demonstration(demo):
    with nothing_left_behind() as folder:
        printed = output_of(*demo, "--rounds", "5", TMPDIR=folder)
    assert re.search("Without Tideline: [1-5] of 5 reads were stale", printed)
    shown = example("docs/read-your-writes.md", "reads were stale")
    assert re.sub(r"([1-5] of )?5 reads", "10 reads", printed) == shown.replace("10 of ", "")


@pytest.mark.parametrize("sign", ["*/data/base/1", "*/report.log"], ids=["initdb", "running"])
def test_the_demonstration_cleans_up_when_it_is_ended(demo, sign):
    with (
        nothing_left_behind() as folder,
        subprocess.Popen(
            [*demo, "--delay-ms", "20000"], env={**os.environ, "TMPDIR": folder}
        ) as process,
    ):
        try:
            eventually(lambda: list(Path(folder).glob(sign)), sign)
        finally:
            # Again and again, as an impatient user does.
            eventually(lambda: process.terminate() or process.poll() is not None, "its end")


def test_after_a_promotion_a_read_waits_for_an_lsn_that_is_used_again(site, primary, replica):
    """`heir` misses the primary's last commits, which the site's replica has reported."""
    with postgres.replica(primary) as heir, postgres.replica(heir) as follower:
        site.start("report", follower.conninfo)
        stale = site.session()
        kept = stale.write()
        eventually(lambda: follower.query("SELECT n FROM latest") == kept)
        heir.query("ALTER SYSTEM SET primary_conninfo = ''")
        heir.query("SELECT pg_reload_conf()")
        eventually(lambda: heir.query("SELECT count(*) FROM pg_stat_wal_receiver") == "0")
        primary.query("INSERT INTO other SELECT generate_series(1, 50000)")
        abandoned = int(primary.query(FLUSH_LSN))
        site.await_report(abandoned)
        eventually(lambda: site.rows("SHOW COLLECTIONS")[0]["since"] >= abandoned)

        heir.query("SELECT pg_promote()")
        eventually(lambda: site.rows("SHOW TIME DOMAINS LIKE 'pg%'")[0]["branch"] == 2)
        eventually(lambda: not site.rows("SHOW COLLECTIONS")[0]["needs_rebuild"])
        history = heir.query("SELECT pg_read_file('pg_wal/00000002.history')")
        assert site.rows("SHOW TIME DOMAINS LIKE 'pg%'")[0]["restarted_at"] == history.split()[1]

        # The old primary's session and reporter go on, and count for nothing.
        stale.send("UPDATE latest SET n = 0")
        assert stale.process.wait(PATIENCE_S) == 1
        assert site.session().process.wait(PATIENCE_S) == 1

        session = Session(site.start("session", heir.conninfo, follower.conninfo))
        assert session.read() == kept
        with paused(follower):
            written = session.write()
            assert int(heir.query(FLUSH_LSN)) < abandoned
            site.begin_read_that_waits(session)
        assert session.answer() == written

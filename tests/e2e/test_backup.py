"""tideline backup, restore and recover."""

import base64
import fcntl
import hashlib
import json
import os
import pathlib
import re
import resource
import struct
import subprocess
import termios
import time

import pytest
from cluster import eventually
from keeping import Site, seconds
from rpc import PATIENCE_S, RpcError

SAMPLE = pathlib.Path(__file__).parent / "backup"
FLOORS = ("--floor", "bank=5000", "--floor", "pg=1/A0")


@pytest.fixture
def run(binary):
    def call(*arguments, status=0, **options):
        done = subprocess.run(
            [binary, *arguments], capture_output=True, text=True, timeout=60, **options
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return call


@pytest.fixture
def backup(run, node, tmp_path):
    """A backup of `node`, which holds the sample catalog."""
    define(run, node.address)
    run("backup", tmp_path / "backup", "--connect", node.address)
    return tmp_path / "backup"


def define(run, addresses):
    run("sql", "--connect", addresses, "-f", SAMPLE / "catalog.sql")


def catalog(connection):
    """All that neither time nor a restore changes."""
    shown = {
        "TIME DOMAINS": "name type max_drift max_jump",
        "TIMELINES": "name domain policy collections",
        "COLLECTIONS": "name domain since upper closed retain_history inputs upper_auto",
        "WRITES": "ts domain count collections",
    }
    found = {
        kind: [[row[key] for key in keys.split()] for row in connection.sql(f"SHOW {kind}")]
        for kind, keys in shown.items()
    }
    holds = connection.sql("SHOW HOLDS")
    found["HOLDS"] = [[row["name"], row["ts"]] for row in holds if row["kind"] == "named"]
    found["BINDINGS"] = [ts(connection, f"reclock('0/{at}'::pg, 'bank')") for at in (500, 1500)]
    return found


def sample_catalog():
    return json.loads((SAMPLE / "catalog.json").read_text())


def ts(connection, call):
    return connection.sql(f"SELECT {call}")[0]["ts"]


def refusal(connection, statement):
    with pytest.raises(RpcError) as error:
        connection.sql(statement)
    return error.value.code


def fill(connection):
    """Makes the state several pieces long."""
    names = [f"c{number}_{'x' * 50}" for number in range(6000)]
    for start in range(0, len(names), 200):
        statements = [f"CREATE COLLECTION {name}" for name in names[start:][:200]]
        for request in [connection.send("sql", statement) for statement in statements]:
            connection.result(request)
    return len(names)


def small_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def test_incident_8_nothing_is_issued_again(run, node, backup, make_cluster):
    assert backup.stat().st_mode & 0o777 == 0o600
    with node.connect() as old:
        session = old.call("hello", {"lease_ms": 60000})["session"]
        old.sql("BEGIN ACQUIRE READ HOLDS (wal)")
        resume = {"session": session, "attempt": 1, "state": dict(old.state)}
        run("backup", backup, "--connect", node.address)
        old.sql("COMMIT", "CREATE TIME DOMAIN later (TYPE COUNTER)", "SELECT finalize(5000::bank)")
        old.sql("SELECT finalize(4000, 'team')", "SELECT finalize(now() + '900ms')")
        issued, later_id = ts(old, "next_ts()"), old.domain_id("later")
        bank_id = old.domain_id("bank")
        sessions = [row["id"] for row in old.sql("SHOW SESSIONS")]
    node.stop()

    cluster = make_cluster(1)
    data = cluster.nodes[0].data
    said = run("restore", backup, "--data", data, status=1)
    assert "bank (COUNTER) had reached 41" in said and "pg (PG_LSN) had reached 0/3000" in said
    assert not data.exists()
    began_ms = time.time() * 1000
    run("restore", backup, "--data", data, *FLOORS)
    with cluster.start().connect() as new:
        with pytest.raises(RpcError, match="hold_lost"):
            new.call("hello", {"lease_ms": 60000, "resume": resume})
        assert ts(new, "ts()") > max(issued, began_ms + 2000)
        assert ts(new, "next_ts(1, 'bank')") == 5001
        assert ts(new, "ts('team')") == 5000
        assert ts(new, "ts('pg')") == 0x1000000A0
        assert catalog(new) == sample_catalog()
        assert all(row["id"] > max(sessions) for row in new.sql("SHOW SESSIONS"))
        new.sql("CREATE TIME DOMAIN another (TYPE COUNTER)")
        assert new.domain_id("another") != later_id
        assert new.domain_id("bank") == bank_id


def test_a_write_that_a_restore_forgot_is_lost(run, node, make_cluster, tmp_path):
    with node.connect() as old:
        old.sql("CREATE COLLECTION w (UPPER AUTO)")
        kept = ts(old, "next_ts() FOR w")
        run("backup", tmp_path / "backup", "--connect", node.address)
        forgotten = ts(old, "next_ts() FOR w")
    node.stop()
    cluster = make_cluster(1)
    run("restore", tmp_path / "backup", "--data", cluster.nodes[0].data)
    with cluster.start().connect() as new:
        new.sql(f"FINISH WRITE {kept}")
        assert refusal(new, f"FINISH WRITE {forgotten}") == "hold_lost"


def test_since_waits_for_the_holds_that_a_restore_forgot(run, node, make_cluster, tmp_path):
    with node.connect() as old:
        old.sql("CREATE COLLECTION live (UPPER AUTO, RETAIN HISTORY '0s')")
        run("backup", tmp_path / "backup", "--connect", node.address)
        old.call("hello", {"lease_ms": 60000})
        old.sql("BEGIN ACQUIRE READ HOLDS (live)")
        held = old.sql("SHOW HOLDS")[0]["ts"]
        node.kill()
    cluster = make_cluster(1)
    run("restore", tmp_path / "backup", "--data", cluster.nodes[0].data)
    with cluster.start().connect() as new:
        first = ts(new, "ts()")
        eventually(lambda: ts(new, "ts()") > first + 500, "time for `since` to follow")
        assert new.sql("SHOW COLLECTIONS")[0]["since"] <= held
        new.sql(f"CREATE HOLD again ON (live) AT {held}")


def test_a_restored_hold_has_the_ttl_that_it_had_left(binary, build, tmp_path):
    with Site(binary, build, tmp_path / "old", 1) as old:
        old.set_date("2030-01-01 00:00:00")
        old.start()
        with old.log_in() as connection:
            connection.sql("CREATE COLLECTION c (UPPER AUTO)", "CREATE HOLD h ON (c) (TTL '1h')")
        old.run("backup", tmp_path / "backup", "--connect", old.nodes[0].address)
    with Site(binary, build, tmp_path / "new", 1) as new:
        new.set_date("2030-06-01 00:00:00")
        new.run("restore", tmp_path / "backup", "--data", new.nodes[0].data)
        new.start()
        with new.log_in() as connection:
            (hold,) = connection.sql("SHOW HOLDS LIKE 'h'")
        assert abs(seconds(hold["expires_at"]) - seconds("2030-06-01 01:00:00")) < 60


def test_recover_needs_a_floor_for_a_clock_that_is_ahead(run, backup, make_cluster):
    cluster = make_cluster(1)
    data = cluster.nodes[0].data
    tomorrow = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + 86400))
    run("restore", backup, "--data", data, *FLOORS, f"--floor=mz_epoch_ms={tomorrow}")
    said = run("recover", "--data", data, *FLOORS, status=1)
    assert "ahead of this machine's clock" in said and "  mz_epoch_ms (" in said
    assert "micros" not in said


def test_recover_refuses_a_member_that_has_no_state(run, make_cluster):
    cluster = make_cluster(2, flags=("--election-timeout-ms", "60000"))
    for member in cluster.nodes:
        member.start()
    eventually(lambda: "bootstrapped a cluster" in cluster.nodes[0].log())
    cluster.nodes[0].kill()
    assert "holds no state" in run("recover", "--data", cluster.nodes[0].data, status=1)


def test_the_history_goes_on_after_a_recovery(run, node):
    def holds_once_it_has(name):
        with node.connect() as connection:
            connection.sql("CREATE COLLECTION IF NOT EXISTS c (UPPER AUTO)")
            connection.sql(f"CREATE HOLD {name} ON (c)", f"DROP HOLD {name}")
            query = "SELECT name FROM history.holds WHERE outcome = 'dropped'"
            eventually(lambda: {"name": name} in connection.sql(query))
            return {row["name"] for row in connection.sql(query)}

    holds_once_it_has("earlier")
    node.stop()
    run("recover", "--data", node.data)
    node.start()
    eventually(node.serves)
    assert holds_once_it_has("later") == {"earlier", "later"}


def test_the_old_peers_line_is_told_what_to_do_after_a_restore(run, backup, make_cluster):
    restored, emptied, _ = make_cluster().nodes
    run("restore", backup, "--data", restored.data, *FLOORS)
    assert "start it without --peers" in run(*restored.command[1:], status=2)
    restored.command = restored.command[: restored.command.index("--peers")]
    restored.start()
    emptied.start()
    eventually(lambda: "--join in place of --peers" in emptied.status()["waiting"])
    assert not emptied.serves()


def test_a_clock_keeps_its_lead_through_a_second_restore(run, backup, make_cluster, tmp_path):
    first, second = make_cluster(1), make_cluster(1)
    tomorrow = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + 86400))
    (tmp_path / "floors").write_text(f"bank=41\n\npg=0/3000\nmz_epoch_ms={tomorrow}")
    run("restore", backup, "--data", first.nodes[0].data, "--floors-from", tmp_path / "floors")
    with first.start().connect() as connection:
        run("backup", backup, "--connect", first.connect_flag)
        ahead = ts(connection, "now()") + 2500
        eventually(lambda: ts(connection, "next_ts(500)") > ahead)
    run("restore", backup, "--data", second.nodes[0].data, *FLOORS)
    with second.start().connect() as connection:
        assert ts(connection, "ts()") > ahead > (time.time() + 80000) * 1000


def test_roles_carry_over_and_only_an_admin_backs_up(run, make_cluster, tmp_path):
    def log_in(node, user, password):
        connection = node.connect()
        eventually(lambda: node.status()["role"] == "leader")
        connection.call("hello", {"user": user, "password": password})
        return connection

    (node,) = make_cluster(1, ["--admin-password", "root"]).nodes
    node.start()
    eventually(node.status)
    with log_in(node, "admin", "root") as connection:
        connection.sql("CREATE ROLE dev PASSWORD 'a'", "CREATE ROLE keeper PASSWORD 'b'")
        roles = connection.sql("GRANT ADMIN ON CLUSTER TO keeper", "SHOW ROLES")

    def back_up(address, user, password, status):
        login = {**os.environ, "TIDELINE_USER": user, "TIDELINE_PASSWORD": password}
        return run("backup", tmp_path / "backup", "--connect", address, env=login, status=status)

    assert "ADMIN" in back_up(node.address, "dev", "a", 1)
    back_up(node.address, "keeper", "b", 0)
    cluster = make_cluster(1)
    run("restore", tmp_path / "backup", "--data", cluster.nodes[0].data)
    (restored,) = cluster.nodes
    restored.start()
    eventually(restored.status)
    with log_in(restored, "keeper", "b") as connection:
        assert connection.sql("SHOW ROLES") == roles
    back_up(cluster.connect_flag, "keeper", "wrong", 1)
    back_up(cluster.connect_flag, "keeper", "b", 0)


def test_restore_refuses_bad_input_and_leaves_nothing(run, node, backup, tmp_path):
    data, bad, whole = tmp_path / "data", tmp_path / "bad", backup.read_bytes()
    newer = whole[:8] + b"\x02" + whole[9:-32]
    for content, cause in [
        (b"", "not a Tideline backup"),
        (whole[:20], "cut short"),
        (whole[:-1], "cut short"),
        (whole[:50] + bytes([whole[50] ^ 1]) + whole[51:], "damaged"),
        (newer + hashlib.sha256(newer).digest(), "this version cannot read"),
    ]:
        bad.write_bytes(content)
        assert cause in run("restore", bad, "--data", data, *FLOORS, status=1)
    for floor, cause in [
        ("bank", "DOMAIN=TIMESTAMP"),
        ("bank=40", "already reached 41"),
        ("bank=0/10", "COUNTER"),
        ("pg=0/4000", "two floors"),
        ("nobody=1", "no time domain"),
        ("mz_epoch_ms=2200-01-01", "more than a year"),
    ]:
        floors = ("--floor", "pg=1/0", "--floor", floor)
        assert cause in run("restore", backup, "--data", data, *floors, status=1)
    run("restore", backup, "--data", data, *FLOORS, status=1, preexec_fn=small_files)
    run("restore", backup, "--data", data, *FLOORS, "--dry-run")
    assert not data.exists()
    assert "in use" in run("restore", backup, "--data", node.data, *FLOORS, status=1)
    node.stop()
    assert "not empty" in run("restore", backup, "--data", node.data, *FLOORS, status=1)


def test_a_failed_backup_harms_no_file(run, node, backup, tmp_path):
    before, names = backup.read_bytes(), set(tmp_path.iterdir())
    connect = ("--connect", node.address)
    assert "cannot write" in run("backup", backup, *connect, status=1, preexec_fn=small_files)
    assert "not a backup" in run("backup", node.data / "raft.mdb", *connect, status=1)
    node.stop()
    run("backup", backup, *connect, status=3)
    assert (backup.read_bytes(), set(tmp_path.iterdir())) == (before, names)


def test_pieces_make_the_file_and_copies_are_bounded(node):
    with node.connect() as first, node.connect() as second, node.connect() as third:
        fill(first)
        assert refusal(first, "BACKUP FROM 1") == "unknown_object"
        began = time.monotonic()
        size = first.sql("BACKUP")[0]["size"]
        whole = base64.b64decode(second.sql("BACKUP")[0]["data"])
        try:
            third.sql("BACKUP")
            assert time.monotonic() - began >= 5, "only an idle copy gives way"
        except RpcError as error:
            assert error.code == "limit_exceeded"
        assert refusal(second, f"BACKUP FROM {1 << 40}") == "out_of_range"
        while len(whole) < size:
            whole += base64.b64decode(second.sql(f"BACKUP FROM {len(whole)}")[0]["data"])
        assert hashlib.sha256(whole[:-32]).digest() == whole[-32:]
        assert refusal(second, "BACKUP FROM 1") == "unknown_object"
        assert third.sql("BACKUP")[0]["offset"] == 0


def test_a_backup_starts_again_after_a_failover(binary, cluster, tmp_path):
    with cluster.connect() as connection:
        count = fill(connection)
    # The pipe has room for one line of progress, so the command stops at the second.
    reader, writer = os.pipe()
    filled = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096) - 40
    os.write(writer, b" " * filled)
    command = [binary, "backup", tmp_path / "backup", "--connect", cluster.connect_flag]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=writer, text=True) as process:
        os.close(writer)
        with open(reader) as progress:
            eventually(
                lambda: (
                    struct.unpack("i", fcntl.ioctl(reader, termios.FIONREAD, bytes(4)))[0] > filled
                )
            )
            cluster.leader().kill()
            assert not (tmp_path / "backup").exists()
            assert "starting again" in progress.read()
        assert f"collections: {count}," in process.communicate(timeout=PATIENCE_S)[0]
    assert process.returncode == 0


def test_recover_from_a_lost_majority(run, make_cluster):
    cluster = make_cluster(flags=("--election-timeout-ms", "1000", "--snapshot-entries", "8"))
    define(run, cluster.start().connect_flag)
    best, (stale, lost) = cluster.leader(), cluster.followers()
    assert "in use" in run("recover", "--data", best.data, *FLOORS, status=1)
    stale.kill()
    with best.connect() as connection:
        issued = ts(connection, "next_ts()")
        connection.sql("CREATE COLLECTION acknowledged")
        assert best.status()["snapshot_index"] > 0
    best.kill()
    lost.kill()

    def log_end(member):
        said = run("recover", "--data", member.data, "--dry-run", *FLOORS)
        return tuple(map(int, re.search(r"term (\d+), index (\d+)", said).groups()))

    before = (best.data / "raft.mdb").read_bytes()
    assert log_end(best) > log_end(stale)
    assert "had reached 41" in run("recover", "--data", best.data, status=1)
    assert "cannot find" in run("recover", "--data", best.data / "none", status=1)
    run("recover", "--data", best.data, *FLOORS, status=1, preexec_fn=small_files)
    run("recover", "--data", best.data, *FLOORS)
    assert (best.data / "before-recovery-1" / "raft.mdb").read_bytes() == before

    # The old member calls on the new cluster at its old address, and gets nowhere.
    best.command = best.command[: best.command.index("--peers")]
    best.start()
    stale.start()
    eventually(lambda: "another cluster" in best.log(), "the old member's call")
    joiner = make_cluster(1, flags=("--join", best.address)).nodes[0]
    joiner.start()
    eventually(best.serves)
    with best.connect() as connection:
        assert ts(connection, "ts()") > issued
        connection.sql("DROP COLLECTION acknowledged")
        assert catalog(connection) == sample_catalog()
        eventually(lambda: sum(row["voter"] for row in connection.sql("SHOW MEMBERS")) == 2)
    assert sorted(joiner.status()["members"]) == sorted([best.address, joiner.address])
    assert not stale.serves()

    # A member that joined can be the survivor too.
    joiner.kill()
    run("recover", "--data", joiner.data, "--floor=bank=9000", "--floor=pg=2/0")
    joiner.command = joiner.command[: joiner.command.index("--join")]
    joiner.start()
    eventually(joiner.serves)
    with joiner.connect() as connection:
        assert ts(connection, "ts('team')") == 9000

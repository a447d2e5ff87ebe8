"""Clients of the last release against today's nodes: its libtideline, a client of its RPC
protocol, and libpq asking for the primary."""

import contextlib
import pathlib
import select
import signal
import subprocess
import time

import psycopg
import pytest
from cluster import eventually
from programs import output_of
from released_rpc import Follower
from rpc import PATIENCE_S, RpcError

HERE = pathlib.Path(__file__).resolve().parent
LEASE_MS = 30000
SHORT_LEASE_MS = 2000
NO_LEASE = -1


@pytest.fixture
def site(make_cluster):
    """Three nodes, with two collections whose `since` follows their `upper` unless it is held."""
    cluster = make_cluster(pg=True).start()
    with cluster.connect() as connection:
        connection.sql(
            "CREATE TIME DOMAIN n (TYPE COUNTER)",
            "CREATE TIME DOMAIN busy (TYPE COUNTER)",
            "CREATE COLLECTION held (TIME DOMAIN n, UPPER 1)",
            "CREATE COLLECTION free (TIME DOMAIN n, UPPER 1)",
        )
    return cluster


@pytest.fixture(params=["leader", "follower"])
def entry(request, site):
    """The one node whose address the client is given."""
    return site.leader() if request.param == "leader" else site.followers()[0]


def write(cluster):
    """Completes both collections through a new timestamp, and returns that."""
    with cluster.connect() as connection:
        ts = connection.call("next", "n", 1)
        connection.call("advance", [["held", ts], ["free", ts]], {"through": True})
    return ts[1]


def since(cluster, collection="held"):
    with cluster.connect() as connection:
        return connection.since(collection)


def check_held(cluster, held_at):
    """Compaction passes that timestamp in `free`, and stops there in `held`."""
    write(cluster)
    eventually(lambda: since(cluster, "free") > held_at, "compaction")
    assert since(cluster) == held_at


def transfer(cluster):
    leader = cluster.leader()
    with leader.connect() as connection, contextlib.suppress(RpcError):
        connection.sql("ALTER CLUSTER TRANSFER LEADER")
    eventually(lambda: cluster.leader() is not leader, "the transfer")


def disturbances(cluster, own_node):
    """Yields after a transfer, with the leader dead, and with the client's own node dead."""
    transfer(cluster)
    yield
    for choose in (cluster.leader, own_node):
        victim = choose()
        victim.kill()
        yield
        victim.start()
        eventually(lambda node=victim: node.status()["leader"], "the node to return")


class Program:
    """A running released_client.c."""

    def __init__(self, process):
        self.process = process

    def answer(self):
        assert select.select([self.process.stdout], [], [], 2 * PATIENCE_S)[0], "it is stuck"
        line = self.process.stdout.readline().decode().strip()
        assert line, "it has aborted"
        return int(line) if line.isdigit() else line

    def ask(self, order):
        self.process.stdin.write(f"{order}\n".encode())
        return self.answer()

    def node(self, cluster):
        """The one to which it is connected."""

        def find():
            sockets = output_of("ss", "-Htnp", "state", "established").splitlines()
            peers = {line.split()[3] for line in sockets if f"pid={self.process.pid}," in line}
            return next((node for node in cluster.nodes if peers == {node.address}), None)

        return eventually(find, "the client to settle on one node")


@pytest.fixture(scope="module")
def released_client(released, tmp_path_factory):
    program = tmp_path_factory.mktemp("released") / "released_client"
    library = [f"-I{released}/include", f"-L{released}", f"-Wl,-rpath,{released}", "-ltideline"]
    output_of("cc", "-pthread", "-o", program, HERE / "released_client.c", *library)
    return program


@contextlib.contextmanager
def running(released_client, node, lease_ms):
    command = [released_client, node.address, str(lease_ms)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        try:
            program = Program(process)
            assert program.answer() == "0.1.0"
            yield program
            process.communicate(timeout=PATIENCE_S)
            assert process.returncode == 0
        finally:
            process.kill()


def check_progress(site, program):
    written = write(site)
    assert program.ask("next") > written
    eventually(lambda: program.ask("watched") == written + 1, "the watch")
    taken = program.ask("taken")
    eventually(lambda: program.ask("taken") > taken, "more timestamps")


def test_its_library_keeps_a_session_through_every_change(site, entry, released_client):
    with running(released_client, entry, LEASE_MS) as program:
        assert program.ask("SET timeline = n") == 0
        held_at = write(site)
        assert program.ask("acquire") == held_at
        changes = disturbances(site, lambda: program.node(site))
        for _ in range(3):
            unwritten = program.ask("next")
            assert program.ask("read") == "waiting"
            next(changes)
            write(site)
            assert program.answer() == unwritten
            check_progress(site, program)
            assert program.ask("next") == program.ask("ts")
            assert program.ask("trusted") > 0
            check_held(site, held_at)
        assert program.ask("release") == 0
        eventually(lambda: since(site) > held_at, "compaction")


def test_its_library_goes_on_without_a_lease(site, entry, released_client):
    with running(released_client, entry, NO_LEASE) as program:
        check_progress(site, program)
        for _ in disturbances(site, lambda: program.node(site)):
            check_progress(site, program)


def freeze(nodes):
    for node in nodes:
        node.pause()
    return lambda: [node.resume() for node in nodes]


def freeze_own_node(cluster, own):
    return freeze([own])


def freeze_leader(cluster, own):
    return freeze([cluster.leader()])


def stop_own_node(cluster, own):
    own.stop()
    return own.start


def outlast_own_node(cluster, own):
    """The others are away until it has given up waiting for a leader."""
    thaw = freeze([node for node in cluster.nodes if node is not own])
    eventually(lambda: not own.status()["serves"], "the node to lose its leader")
    assert not own.serves()
    thaw()
    return lambda: None


@pytest.mark.parametrize("fault", [freeze_own_node, freeze_leader, stop_own_node, outlast_own_node])
def test_its_library_rides_out(site, entry, released_client, fault):
    with running(released_client, entry, LEASE_MS) as program:
        assert program.ask("SET timeline = n") == 0
        held_at = write(site)
        assert program.ask("acquire") == held_at
        mend = fault(site, program.node(site))
        check_progress(site, program)
        mend()
        check_progress(site, program)
        check_held(site, held_at)
        assert program.ask("release") == 0


def test_its_library_keeps_a_hold_for_just_as_long_as_it_renews(site, entry, released_client):
    with running(released_client, entry, SHORT_LEASE_MS) as program:
        assert program.ask("SET timeline = n") == 0
        held_at = write(site)
        assert program.ask("acquire") == held_at
        time.sleep(2 * SHORT_LEASE_MS / 1000)
        assert program.ask("trusted") > 0
        check_held(site, held_at)

        program.process.send_signal(signal.SIGSTOP)
        eventually(lambda: since(site) > held_at, "the lease to lapse")
        program.process.send_signal(signal.SIGCONT)
        check_progress(site, program)
        assert program.ask("trusted") == 0
        assert program.ask("release").startswith("hold_lost")
        assert program.ask("next") == program.ask("ts")


def node_at(cluster, address):
    return next(node for node in cluster.nodes if address in (node.address, node.pg_address))


def test_a_client_that_follows_not_leader_goes_on(site, entry):
    with contextlib.closing(Follower(entry.address)) as client:
        client.call("ping")
        for _ in disturbances(site, lambda: node_at(site, client.connection.address)):
            first = client.call("next", "n", 1)[1]
            assert first < write(site) < client.call("next", "n", 1)[1]


def test_a_client_that_resumes_keeps_its_session(site, entry):
    with contextlib.closing(Follower(entry.address, LEASE_MS)) as client:
        client.call("sql", "SET timeline = n")
        held_at = write(site)
        hold = client.call("acquire", ["held"])["hold"]
        client.call("watch", ["held"])
        session = client.session
        for _ in disturbances(site, lambda: node_at(site, client.connection.address)):
            client.call("ping")
            written = write(site)
            assert client.call("ts", None)[1] == written
            eventually(lambda upper=written + 1: client.watched_upper() == upper, "the watch")
            assert client.session == session
            check_held(site, held_at)
        del client.connection.state[hold]
        client.call("release", hold)
        eventually(lambda: since(site) > held_at, "compaction")


def test_a_resume_at_any_node_ends_the_old_connection_and_earlier_attempts(site):
    with contextlib.closing(Follower(site.followers()[0].address, LEASE_MS)) as client:
        client.call("sql", "SET timeline = n")
        held_at = write(site)
        client.call("acquire", ["held"])
        for node in site.nodes:
            with client.connection as old:
                client.state, client.connection, client.hint = old.state, None, node.address
                delayed = client.greeting()
                assert write(site) == client.call("ts", None)[1]
                with pytest.raises(ConnectionError):
                    while True:
                        old.read_message()
            with site.connect() as late, pytest.raises(RpcError, match="attempt"):
                late.call("hello", delayed)
            check_held(site, held_at)
        client.call("bye")
        eventually(lambda: since(site) > held_at, "compaction")


class Primary:
    """Connects again after any failure, as the last release's manual said."""

    def __init__(self, nodes, attributes):
        hosts = ",".join(node.pg_address for node in nodes)
        self.url = f"postgresql://{hosts}/tideline?target_session_attrs={attributes}"
        self.connection = None

    def close(self):
        if self.connection is not None:
            self.connection.close()
            self.connection = None

    def attempt(self):
        try:
            if self.connection is None:
                self.connection = psycopg.connect(
                    self.url, autocommit=True, options="-c timeline=n"
                )
            return self.connection.execute("SELECT next_ts()").fetchone()[0]
        except psycopg.Error as error:
            if error.sqlstate not in (None, "25006", "08007"):
                raise
            self.close()
            return None

    def next(self):
        return eventually(self.attempt, "a primary")

    def address(self):
        return f"{self.connection.info.host}:{self.connection.info.port}"


@pytest.mark.parametrize("attributes", ["primary", "read-write"])
def test_libpq_finds_a_primary(site, entry, attributes):
    nodes = sorted(site.nodes, key=lambda node: node is not entry)
    with contextlib.closing(Primary(nodes, attributes)) as client:
        assert client.attempt() == 1
        for _ in disturbances(site, lambda: node_at(site, client.address())):
            assert client.next() < write(site) < client.next()

"""DROP SESSION and pg_terminate_backend()."""

import time

import pytest

import pg
from cluster import eventually
from compaction import START, Lease, await_since, define, refused, since_after_advance

HOLD = "SET timeline = d; BEGIN ACQUIRE READ HOLDS (a)"


@pytest.fixture(params=["leader", "follower"])
def node(request, make_cluster):
    return make_cluster(1 if request.param == "leader" else 2, pg=True).start().node(request.param)


@pytest.fixture
def pg_node(node):
    return node


def assert_closed(connection):
    with pytest.raises(ConnectionError):
        connection.read_message()


def test_the_holds_of_a_session_without_a_lease_end_at_once(node):
    with node.connect() as operator, node.connect() as holder:
        domain = define(operator)
        session = holder.call("hello", {})["session"]
        holder.call("acquire", ["a"], {"as_of": [domain, START]})
        holder.sql("CREATE HOLD named ON (witness) AT EARLIEST")
        assert operator.call("sql", f"DROP SESSION {session}")["tag"] == "DROP SESSION"
        assert_closed(holder)
        assert [row["name"] for row in operator.sql("SHOW HOLDS")] == ["named"]
        operator.sql("DROP HOLD named")
        assert since_after_advance(operator, 20) == 20

        with refused("unknown_object"):
            operator.sql(f"DROP SESSION {session}")
        (notice,) = operator.call("sql", f"DROP SESSION IF EXISTS {session}")["notices"]
        assert "does not exist" in notice


def test_it_ends_the_grace_of_a_lost_connection(node):
    with node.connect() as operator:
        domain = define(operator)
        with node.connect() as holder:
            session = holder.call("hello", {"application": "lost"})["session"]
            holder.call("acquire", ["a"], {"as_of": [domain, START]})
        eventually(lambda: operator.sql("SHOW SESSIONS LIKE 'lost'")[0]["state"] == "disconnected")
        assert since_after_advance(operator, 20) == START
        operator.sql(f"DROP SESSION {session}")
        await_since(operator, "a", 20)


def test_the_holds_of_a_leased_session_stand_while_it_trusts_them(node):
    with node.connect() as operator, Lease(node, define(operator), 2000) as lease:
        (notice,) = operator.call("sql", f"DROP SESSION {lease.session}")["notices"]
        assert "2000 ms" in notice
        assert_closed(lease.connection)
        operator.sql("ADVANCE COLLECTION a THROUGH 20")
        await_since(operator, "a", 20)
        assert time.monotonic() > lease.trusted_until


def test_a_dropped_session_cannot_resume_its_holds_on_a_new_leader(cluster):
    leader = cluster.leader()
    with leader.connect() as operator, Lease(leader, define(operator), 60_000) as lease:
        dropped = lease.session
        operator.sql(f"DROP SESSION {dropped}")
        leader.kill()
        with cluster.connect() as successor:
            with refused("hold_lost"):
                lease.resume(cluster.leader())
            lease.resume(cluster.leader(), abandon_holds=True)
            assert lease.session != dropped
            assert since_after_advance(successor, 20) == 20


@pytest.mark.parametrize("by_pid", [True, False], ids=["pg_terminate_backend", "DROP SESSION"])
@pytest.mark.parametrize("busy", [False, True], ids=["idle", "waiting"])
def test_a_postgresql_connection_is_told(pg_node, pg_connect, by_pid, busy):
    operator, holder = pg_connect(pg_node), pg_connect(pg_node, application_name="holder")
    with pg_node.connect() as observer:
        define(observer)
        pid = holder.query("SELECT pg_backend_pid()").value
        holder.sql(HOLD)
        if busy:
            holder.send(pg.query("SELECT ts() FROM a"))
        eventually(lambda: observer.sql("SHOW SESSIONS LIKE 'holder'")[0]["waiting"] == busy)
        (session,) = observer.sql("SHOW SESSIONS LIKE 'holder'")
        assert observer.sql("SHOW HOLDS") != []
        if by_pid:
            assert operator.query(f"SELECT pg_terminate_backend({pid})").value == "t"
        else:
            operator.sql(f"DROP SESSION {session['id']}")
        assert holder.last_words().fatal == "57P01"
        assert observer.sql("SHOW HOLDS") == []


def test_a_sessions_id_is_no_pid(pg_node, pg_connect):
    operator, other = pg_connect(pg_node), pg_connect(pg_node, application_name="other")
    session = other.query("SHOW SESSIONS LIKE 'other'").value
    answer = operator.query(f"SELECT pg_terminate_backend({session})")
    assert answer.value == "f" and "use DROP SESSION" in answer.one("N")["M"]
    assert other.sql("SELECT 1") == [["1"]]


def test_a_connection_may_terminate_itself(pg_node, pg_connect):
    client = pg_connect(pg_node)
    pid = client.query("SELECT pg_backend_pid()").value
    assert client.last_words(pg.query(f"SELECT pg_terminate_backend({pid})")).fatal == "57P01"

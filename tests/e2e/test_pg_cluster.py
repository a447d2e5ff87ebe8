"""The PostgreSQL port of every node, with a leader that comes and goes, and at its limits."""

import socket

import pg
import psycopg
import pytest
from cluster import eventually
from pg import SYNC, bind, close, execute, parse, query, startup


@pytest.fixture
def trio(make_cluster):
    return make_cluster(3, pg=True).start()


def test_every_node_is_a_primary(trio, pg_connect):
    pg_connect(trio.followers()[0]).sql("CREATE TIMELINE dev")
    stamps = []
    for node in trio.nodes:
        client = pg_connect(node, timeline="dev")
        assert client.settings["in_hot_standby"] == "off"
        for ask in client.query, client.run:
            assert ask("SHOW transaction_read_only").value == "off"
            assert ask("SELECT pg_catalog.pg_is_in_recovery()").value == "f"
            assert ask("SHOW timeline").value == "dev"
            stamps.append(int(ask("SELECT next_ts(1, 'mz_system')").value))
    assert stamps == sorted(set(stamps))


def test_a_node_without_a_leader_is_a_standby_until_it_has_one(make_cluster, pg_connect):
    cluster = make_cluster(3, (), pg=True).start()
    pg_connect(cluster.leader()).sql("CREATE TIMELINE dev")
    node, other = cluster.followers()
    absent = [cluster.leader(), other]
    for each in absent:
        each.kill()
    eventually(lambda: pg_connect(node).settings["in_hot_standby"] == "on")
    client = pg_connect(node, timeline="dev")
    for ask in client.query, client.run:
        assert ask("SHOW transaction_read_only").value == "on"
        assert ask("SELECT pg_catalog.pg_is_in_recovery()").value == "t"
        assert ask("SELECT 1").value == "1"
        error = ask("SELECT ts()").one("E")
        assert (error["S"], error["C"]) == ("ERROR", "25006")
    assert client.query("-- ping").kinds == "IZ"
    assert client.query("SET application_name = 'early'; BEGIN").one("Z") == "T"
    cluster.start()
    eventually(node.serves)
    answer = client.query("SHOW timeline; SHOW application_name; SELECT pg_is_in_recovery()")
    assert answer.rows == [["dev"], ["early"], ["f"]] and answer.one("Z") == "T"
    assert client.settings["in_hot_standby"] == "off"


def test_a_leader_without_a_majority_answers_nothing_and_keeps_its_connections(
    make_cluster, pg_connect
):
    cluster = make_cluster(3, ("--election-timeout-ms", "500"), pg=True).start()
    leader = cluster.leader()
    idle, reader, pinger, writer, waiter, subscriber = (pg_connect(leader) for _ in range(6))
    idle.sql("CREATE COLLECTION a; SET application_name = 'idle'")
    subscriber.ask(query("SUBSCRIBE TO a"), until="D")
    assert waiter.ask(query("CREATE HOLD h ON (a)"), until="NZ").kinds == "N"
    for follower in cluster.followers():
        follower.pause()
    reader.send(query("SHOW COLLECTIONS"))
    pinger.send(query("SELECT pg_is_in_recovery()"))
    writer.send(parse("CREATE TIMELINE doubtful"), bind(), execute(), SYNC)
    for client, kinds, sqlstate in (
        (reader, "EZ", "25006"),
        (pinger, "EZ", "25006"),
        (waiter, "EZ", "08007"),
        (writer, "12EZ", "08007"),
    ):
        answer = client.read()
        assert (answer.kinds, answer.sqlstate) == (kinds, sqlstate)
    # It would otherwise take the silence for frontiers that stand still.
    assert subscriber.last_words().fatal == "25006"
    assert idle.query("SELECT ts()").sqlstate == "25006"
    assert pg_connect(leader).settings["in_hot_standby"] == "on"

    for node in cluster.nodes:
        node.resume()
    eventually(leader.serves)
    assert idle.query("SHOW application_name").value == "idle"
    for client in reader, pinger, writer, waiter:
        assert client.query("SHOW COLLECTIONS").value == "a"


@pytest.mark.parametrize("fault", ["transfer", "kill"])
def test_a_statement_in_doubt_leaves_its_connection_and_transaction(trio, pg_connect, fault):
    leader, (follower, successor) = trio.leader(), trio.followers()
    other = pg_connect(follower)
    other.sql("CREATE TIME DOMAIN n (TYPE COUNTER); CREATE COLLECTION late (TIME DOMAIN n)")
    other.sql("CREATE COLLECTION a (TIME DOMAIN n, UPPER 1)")
    clients = [pg_connect(node) for node in [follower] + [leader] * (fault == "transfer")]
    for number, client in enumerate(clients):
        assert client.query("BEGIN; SELECT ts() FROM a").value == "0"
        assert client.ask(query(f"CREATE HOLD h{number} ON (late)"), until="NZ").kinds == "N"
    if fault == "transfer":
        pg.transfer(trio, successor)
    else:
        leader.kill()
    other.sql("ADVANCE COLLECTION a TO 9; SELECT finalize(8, 'n')")
    for client in clients:
        answer = client.read()
        assert (answer.one("E")["S"], answer.sqlstate, answer.one("Z")) == ("ERROR", "08007", "T")
        assert client.query("SELECT ts() FROM a; COMMIT").value == "0"
        assert client.query("SELECT ts() FROM a").value == "8"


def test_a_cancel_and_a_termination_reach_a_connection_on_any_node(trio, pg_connect):
    watcher = pg_connect(trio.leader())
    watcher.sql("CREATE COLLECTION a")
    for home in trio.nodes:
        for other in trio.nodes:
            client = pg_connect(home)
            process = client.query("SELECT pg_backend_pid()").value
            client.ask(query("SUBSCRIBE TO a"), until="D")
            client.cancel(through=other.pg_address)
            assert client.read().sqlstate == "57014"
            client.send(query("SELECT ts() FROM a"))
            eventually(watcher.waiting)
            client.cancel(through=other.pg_address)
            assert client.read().sqlstate == "57014"
            assert pg_connect(other).query(f"SELECT pg_terminate_backend({process})").value == "t"
            assert client.last_words().fatal == "57P01"


def test_a_role_works_on_every_node_as_soon_as_it_is_made(make_cluster):
    flags = "--election-timeout-ms", "1000", "--admin-password", "root"
    cluster = make_cluster(3, flags, pg=True)
    for node in cluster.nodes:
        node.start()
    eventually(lambda: all(node.status()["serves"] for node in cluster.nodes))

    def log_in(node, user, password):
        url = f"postgresql://{user}:{password}@{node.pg_address}/x"
        return psycopg.connect(url, autocommit=True)

    with log_in(cluster.nodes[0], "admin", "root") as admin:
        for number, node in enumerate(cluster.nodes * 4):
            for verb, password in ("CREATE", "old"), ("ALTER", "new"):
                admin.execute(f"{verb} ROLE r{number} PASSWORD '{password}'")
                with log_in(node, f"r{number}", password) as connection:
                    assert connection.execute("SELECT current_user").fetchone() == (f"r{number}",)
            with pytest.raises(psycopg.OperationalError, match="authentication failed"):
                log_in(node, f"r{number}", "old")


def start_node(make_cluster, *flags):
    return make_cluster(1, flags, pg=True).start().nodes[0]


def test_the_size_of_a_message(make_cluster, pg_connect):
    client = pg_connect(start_node(make_cluster, "--max-message-bytes", "4096"))
    assert client.query("SELECT 1".ljust(4095)).value == "1"
    assert client.last_words(query("SELECT 1".ljust(4096))[:5]).fatal == "54000"


def test_what_a_connection_may_keep(make_cluster, pg_connect):
    flags = "--max-message-bytes", "4096", "--max-session-objects", "8"
    client = pg_connect(start_node(make_cluster, *flags, "--max-collections-per-call", "2"))
    for statement, most in ("SELECT 1", 8), ("SELECT 1".ljust(4000), 3):
        answer = client.ask(*(parse(statement, f"s{i}") for i in range(most + 1)), SYNC)
        assert answer.kinds == "1" * most + "EZ" and answer.sqlstate == "54000"
        assert client.ask(close("S", "s0"), parse(statement, "s0"), SYNC).kinds == "31Z"
        client.sql("DEALLOCATE ALL")
    binds = (bind("x" * 4000, portal=f"p{i}") for i in range(4))
    assert client.ask(parse("SELECT ts($1)"), *binds, SYNC).kinds == "1222EZ"
    assert client.run("SELECT ts() FROM $1", "a, b, c").sqlstate == "54000"


def test_rows_count_until_the_last_of_them_is_sent(make_cluster, pg_connect):
    client = pg_connect(start_node(make_cluster, "--max-message-bytes", "4096"))
    for i in range(20):
        client.sql(f"CREATE COLLECTION {i:x>250}")
    client.sql("BEGIN")
    client.ask(parse("SHOW COLLECTIONS", "s"), SYNC)

    def fetch(portal, rest):
        opening = bind(name="s", portal=portal), execute(portal, 1)
        return client.ask(*opening, execute(portal, rest), SYNC)

    assert all(len(fetch(f"whole{i}", 19).rows) == 20 for i in range(5))
    assert len(fetch("first", 18).rows) == 19
    assert fetch("second", 18).sqlstate == "54000"


def test_the_connections(make_cluster, pg_connect, pg_dial):
    node = start_node(make_cluster, "--max-connections", "4")
    with node.connect() as other_port:
        other_port.call("ping")
        first, second, _ = (pg_connect(node) for _ in range(3))
        assert pg_dial(node).last_words(startup()).fatal == "53300"

        first.ask(query("CREATE COLLECTION a; SUBSCRIBE TO a"), until="D")
        first.cancel()
        assert first.read().sqlstate == "57014"

        for _ in range(8):  # these use up the room that is kept for cancels
            spare = pg_dial(node)
            spare.send(pg.first_message(pg.SSL_REQUEST))
            assert spare.stream.read(1) == b"N"
        assert pg_dial(node).last_words(startup()).fatal == "53300"
        assert second.query("SELECT 1").value == "1"


def test_a_client_that_does_not_read_is_held_up_and_loses_nothing(pg_node, pg_client, pg_connect):
    pg_client.sql(";".join(f"CREATE COLLECTION s.{i:x>250}" for i in range(400)))
    deaf = pg_connect(pg_node)
    deaf.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    listings = 100  # 12 MB, which is more than the kernel takes
    deaf.send(query("SHOW COLLECTIONS LIKE 's.%';" * listings + "CREATE TIMELINE last"))
    for _ in range(2 * listings):  # each is a turn for the other connection too
        assert pg_client.sql("SHOW TIMELINES LIKE 'last'") == []
    assert deaf.read().kinds == ("T" + "D" * 400 + "C") * listings + "CZ"

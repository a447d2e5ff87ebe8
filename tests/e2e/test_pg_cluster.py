"""The PostgreSQL port of a standby, of a leader that comes and goes, and at its limits."""

import socket

import pg
from cluster import eventually
from pg import SYNC, bind, close, execute, parse, query, startup


def test_a_standby_and_its_promotion(make_cluster, pg_connect):
    cluster = make_cluster(3, pg=True).start()
    leader = cluster.leader()
    pg_connect(leader).sql("CREATE TIMELINE dev")
    clients = {node: pg_connect(node, timeline="dev") for node in cluster.followers()}
    for node, client in clients.items():
        eventually(lambda: node.status()["leader"] == leader.address)
        assert client.settings["in_hot_standby"] == "on"
        for ask in client.query, client.run:
            assert ask("SHOW transaction_read_only").value == "on"
            assert ask("SELECT pg_catalog.pg_is_in_recovery()").value == "t"
            assert ask("SELECT 1").value == "1"
            error = ask("SELECT ts()").one("E")
            assert (error["S"], error["C"]) == ("ERROR", "25006") and leader.address in error["M"]
        assert client.query("-- ping").kinds == "IZ"
        assert client.query("SET application_name = 'early'; BEGIN").one("Z") == "T"
    leader.kill()
    client = clients[cluster.leader()]
    answer = client.query("SHOW timeline; SHOW application_name; SELECT pg_is_in_recovery()")
    assert answer.rows == [["dev"], ["early"], ["f"]] and answer.one("Z") == "T"
    assert client.settings["in_hot_standby"] == "off"


def test_a_leader_without_a_majority_answers_nothing_and_ends_its_connections(
    make_cluster, pg_connect
):
    cluster = make_cluster(3, pg=True).start()
    leader = cluster.leader()
    idle, reader, pinger, writer, waiter, subscriber = (pg_connect(leader) for _ in range(6))
    idle.sql("CREATE COLLECTION a")
    subscriber.ask(query("SUBSCRIBE TO a"), until="D")
    assert waiter.ask(query("CREATE HOLD h ON (a)"), until="NZ").kinds == "N"
    for follower in cluster.followers():
        follower.pause()
    reader.send(query("SHOW COLLECTIONS"))
    pinger.send(query("SELECT pg_is_in_recovery()"))
    writer.send(parse("CREATE TIMELINE doubtful"), bind(), execute(), SYNC)
    for client in idle, reader, pinger, subscriber:
        answer = client.last_words()
        assert answer.kinds == "E" and answer.fatal == "25006"
    answer = waiter.last_words()
    assert answer.kinds == "E" and answer.fatal == "08007"
    written = writer.last_words()
    assert written.kinds == "E"
    assert pg_connect(leader).settings["in_hot_standby"] == "on"

    for node in cluster.nodes:
        node.resume()
    # Its entry is not proposed if another was under way, and only then is it sure to be lost.
    took_effect = pg_connect(cluster.leader()).sql("SHOW TIMELINES LIKE 'doubtful'")
    assert written.fatal in (["08007"] if took_effect else ["08007", "25006"])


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

"""What the clients notice of a change of leader.

A program's mode `keep` is as in keepers.py. In `doubt` it runs a statement through a pool of one
connection, and prints the error's SQLSTATE and whether the pool has kept that connection."""

import contextlib
import re

import clients
import manual
import pg
import pytest
from cluster import eventually
from keepers import PSYCOPG, Keepers


@pytest.fixture
def keepers(pg_cluster):
    with Keepers(pg_cluster) as made:
        yield made


def restart(node):
    node.start()
    eventually(node.serves, "the node to come back")


def test_on_one_node(pg_cluster, keepers, programs, tmp_path):
    home, (first, second) = pg_cluster.leader(), pg_cluster.followers()
    keepers.start(home.pg_address, programs, tmp_path)
    for successor in first, second, home, first:
        pg.transfer(pg_cluster, successor)
        keepers.step()
    second.kill()
    keepers.step()
    restart(second)
    first.kill()
    keepers.step()
    keepers.finish()


@pytest.mark.parametrize("flags", [()], ids=["defaults"])
def test_through_the_proxy(pg_cluster, make_proxy, keepers, programs, tmp_path):
    proxy = make_proxy(pg_cluster.connect_flag).start().linked()
    keepers.start(proxy.pg_address, programs, tmp_path)
    waits = {}
    pg.transfer(pg_cluster, pg_cluster.followers()[0])
    waits["transfer"] = keepers.step()
    victims = {"leader": pg_cluster.leader, "follower": lambda: pg_cluster.followers()[0]}
    for role, choose in victims.items():
        node = choose()
        node.kill()
        waits[f"killed {role}"] = keepers.step()
        restart(node)
        node = choose()
        node.pause()
        waits[f"frozen {role}"] = keepers.step()
        node.resume()
        eventually(node.serves, "the node to come back")
    keepers.finish()
    assert max(waits.values()) < 2, waits


class HAProxy:
    """With the manual's configuration, where db1 to db3 are the cluster's nodes."""

    def __init__(self, cluster, path):
        self.nodes = cluster.nodes
        self.address = cluster.reserve_address()
        text = manual.example("docs/postgres.md", "roundrobin")
        text = text.replace("bind :5432", f"bind {self.address}")
        for number, node in enumerate(self.nodes, 1):
            port = node.http_address.split(":")[1]
            local = f"{node.pg_address} check port {port}"
            text = text.replace(f"db{number}:5432 check port 6890", local)
        assert set(re.findall(r"(\S*):\d", text)) == {"127.0.0.1"}
        path.write_text(text)
        self.process = clients.start("/usr/sbin/haproxy", "-db", "-f", path)

    def await_news(self, node, state):
        news = f"/db{self.nodes.index(node) + 1} is {state}"
        assert any(news in line for line in self.process.stdout)


@pytest.fixture
def haproxy(pg_cluster, tmp_path):
    made = HAProxy(pg_cluster, tmp_path / "haproxy.cfg")
    with made.process:
        yield made
        made.process.terminate()


def connect(stack, address):
    client = stack.enter_context(pg.Client(address))
    assert client.ask(pg.startup()).one("Z") == "I"
    return client


def lives(client):
    with contextlib.suppress(OSError):
        return client.query("SELECT 1").kinds == "TDCZ"
    return False


def test_behind_haproxy(pg_cluster, haproxy, keepers, programs, tmp_path):
    doomed, other = pg_cluster.followers()
    doomed.kill()  # so that the keepers' connections are spread over the other two
    haproxy.await_news(doomed, "DOWN")
    keepers.start(haproxy.address, programs, tmp_path)
    restart(doomed)
    for successor in other, doomed:
        pg.transfer(pg_cluster, successor)
        keepers.step()

    haproxy.await_news(doomed, "UP")
    spread = [connect(keepers, haproxy.address) for _ in range(6)]
    for client in spread:  # each cancel goes to the next node
        client.ask(pg.query("SUBSCRIBE TO orders"), until="D")
        client.cancel()
        assert client.read().sqlstate == "57014"
    doomed.kill()
    keepers.step()
    assert sum(map(lives, spread)) == 4
    assert all(lives(connect(keepers, haproxy.address)) for _ in range(3))
    keepers.finish()


def test_pools_after_a_statement_in_doubt(pg_cluster, programs):
    home, successor = pg_cluster.followers()
    commands = {**programs, "psycopg": PSYCOPG}
    with contextlib.ExitStack() as stack:
        running = {
            name: stack.enter_context(
                clients.start(*command, "doubt", home.pg_address, f'CREATE HOLD "{name}" ON (late)')
            )
            for name, command in commands.items()
        }
        watcher = connect(stack, home.pg_address)
        eventually(lambda: watcher.waiting() == len(commands), "the statements to wait")
        pg.transfer(pg_cluster, successor)
        printed = {name: process.communicate()[0] for name, process in running.items()}
    # HikariCP takes any SQLSTATE of class 08 for a broken connection.
    assert printed == {**dict.fromkeys(commands, "08007 true\n"), "pgjdbc": "08007 false\n"}

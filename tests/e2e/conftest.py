import contextlib

import pytest

import pg


@pytest.fixture
def pg_dial():
    """Opens connections to a node's PostgreSQL port, which are closed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda node: stack.enter_context(pg.Client(node.pg_address))


@pytest.fixture
def pg_connect(pg_dial):
    """The same, and starts them up."""

    def connect(node, **parameters):
        client = pg_dial(node)
        assert client.ask(pg.startup(**parameters)).one("Z") == "I"
        return client

    return connect


@pytest.fixture
def pg_node(make_cluster):
    return make_cluster(1, pg=True).start().nodes[0]


@pytest.fixture
def pg_client(pg_node, pg_connect):
    """Its node has a counter domain n, with the collections a and b complete below 1."""
    client = pg_connect(pg_node)
    client.sql("CREATE TIME DOMAIN n (TYPE COUNTER)")
    for name in "ab":
        client.sql(f"CREATE COLLECTION {name} (TIME DOMAIN n, UPPER 1, RETAIN HISTORY FOREVER)")
    return client

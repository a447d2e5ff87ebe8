import clients
import pytest
from web import with_http

# Every driver's checks begin with these.
CATALOG = (
    "CREATE TIME DOMAIN steps (TYPE COUNTER)",
    "SELECT finalize(25, 'steps')",
    "CREATE COLLECTION orders (TIME DOMAIN steps, SINCE 10, UPPER 31, RETAIN HISTORY FOREVER)",
    "CREATE COLLECTION late (TIME DOMAIN steps, SINCE 10, UPPER 10)",
    "CREATE COLLECTION events (SINCE '2020-01-01', UPPER '2021-01-01', RETAIN HISTORY FOREVER)",
    "CREATE TIMELINE team (TIME DOMAIN steps, COLLECTIONS (orders))",
)


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """The command of each program, by its driver's name."""
    folder = tmp_path_factory.mktemp("programs")
    return {
        name: launcher(clients.HERE / source, folder)
        for name, (launcher, source) in clients.PROGRAMS.items()
    }


@pytest.fixture
def flags():
    return "--election-timeout-ms", "1000"


@pytest.fixture
def pg_cluster(make_cluster, flags):
    """Three running nodes with PostgreSQL and HTTP ports, and the catalog above."""
    cluster = with_http(make_cluster(3, flags, pg=True))
    with cluster.connect() as connection:
        connection.sql(*CATALOG)
    return cluster

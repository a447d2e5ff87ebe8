import pytest

# Every driver's checks begin with these.
CATALOG = (
    "CREATE TIME DOMAIN steps (TYPE COUNTER)",
    "SELECT finalize(25, 'steps')",
    "CREATE COLLECTION orders (TIME DOMAIN steps, SINCE 10, UPPER 31, RETAIN HISTORY FOREVER)",
    "CREATE COLLECTION late (TIME DOMAIN steps, SINCE 10, UPPER 10)",
    "CREATE COLLECTION events (SINCE '2020-01-01', UPPER '2021-01-01', RETAIN HISTORY FOREVER)",
    "CREATE TIMELINE team (TIME DOMAIN steps, COLLECTIONS (orders))",
)


@pytest.fixture
def pg_cluster(make_cluster):
    """Three running nodes with PostgreSQL ports, and the catalog above."""
    cluster = make_cluster(3, pg=True).start()
    with cluster.connect() as connection:
        connection.sql(*CATALOG)
    return cluster

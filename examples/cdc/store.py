"""A versioned store in a PostgreSQL database. It knows nothing of Tideline.

Each change is one statement, so a client that is frozen holds no lock."""

from common import Connection, value

SCHEMA = """
CREATE TABLE owners (collection text PRIMARY KEY, epoch bigint NOT NULL);
CREATE TABLE versions (
    collection text, key int, ts bigint, value bigint, PRIMARY KEY (collection, key, ts))"""

# A key, a timestamp, and the value from then on. None is a deletion.
Version = tuple[int, int, int | None]


class Fenced(Exception):
    pass


def as_owner(store: Connection, collection: str, epoch: int, change: str, *values: object) -> None:
    """`change` must join with `owner`, which has a row only while the epoch is the latest."""
    statement = f"""
        WITH owner AS (SELECT collection FROM owners
                       WHERE collection = %s AND epoch = %s FOR SHARE),
             change AS ({change})
        SELECT count(*) FROM owner"""
    if not value(store, statement, collection, epoch, *values):
        raise Fenced(f"the store has a later owner of {collection} than epoch {epoch}")


def take_over(store: Connection, collection: str, epoch: int, upper: int) -> None:
    """Fences earlier owners, and removes what they wrote but never reported."""
    store.execute(
        "INSERT INTO owners VALUES (%s, %s) ON CONFLICT (collection)"
        " DO UPDATE SET epoch = greatest(owners.epoch, excluded.epoch)",
        [collection, epoch],
    )
    removal = "DELETE FROM versions v USING owner o WHERE v.collection = o.collection AND ts >= %s"
    as_owner(store, collection, epoch, removal, upper)


def write(store: Connection, collection: str, epoch: int, versions: list[Version]) -> None:
    rows = "unnest(%s::int[], %s::bigint[], %s::bigint[])"
    insertion = f"INSERT INTO versions SELECT * FROM owner, {rows}"
    if versions:
        as_owner(store, collection, epoch, insertion, *map(list, zip(*versions, strict=True)))


def read(store: Connection, collection: str, ts: int) -> dict[int, int]:
    newest = store.execute(
        "SELECT DISTINCT ON (key) key, value FROM versions WHERE collection = %s AND ts <= %s"
        " ORDER BY key, ts DESC",
        [collection, ts],
    )
    return {key: value for key, value in newest if value is not None}


def changed_at(store: Connection, collection: str, first: int, last: int) -> list[int]:
    statement = "SELECT DISTINCT ts FROM versions WHERE collection = %s AND ts BETWEEN %s AND %s"
    return [ts for (ts,) in store.execute(statement, [collection, first, last])]


def compact(store: Connection, collection: str, since: int) -> None:
    """Deletes what no read at `since` or later can see."""
    store.execute(
        """DELETE FROM versions old WHERE collection = %(name)s AND ts <= %(since)s
           AND (value IS NULL OR EXISTS (
               SELECT FROM versions WHERE (collection, key) = (old.collection, old.key)
               AND ts > old.ts AND ts <= %(since)s))""",
        {"name": collection, "since": since},
    )

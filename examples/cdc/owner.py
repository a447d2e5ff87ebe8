"""The one writer of a collection."""

import sys
from collections.abc import Callable

import psycopg

import store
from common import connect, lsn, value

FENCED = "23001"  # the SQLSTATE


class Owner:
    """Making one takes the collection from whoever had it."""

    def __init__(self, collection: str) -> None:
        self.collection = collection
        self.tideline = connect("TIDELINE")
        self.store = connect("STORE")
        self.epoch: int = value(self.tideline, f"CLAIM COLLECTION {collection}")
        (shown,) = self.tideline.execute(f"SHOW COLLECTIONS LIKE '{collection}'").fetchall()
        self.upper: int = shown[3]
        store.take_over(self.store, collection, self.epoch, self.upper)

    def append(self, versions: list[store.Version], through: int) -> None:
        """These must be all the versions from its upper through that timestamp."""
        store.write(self.store, self.collection, self.epoch, versions)
        self.tideline.execute(f"ADVANCE COLLECTION {self.collection} THROUGH %s", [lsn(through)])
        self.upper = through + 1


def run(collection: str, step: Callable[[Owner], None]) -> None:
    """Repeats the step until another process has claimed the collection."""
    try:
        owner = Owner(collection)
        print(f"owns {collection} under epoch {owner.epoch}", flush=True)
        while True:
            step(owner)
    except (store.Fenced, psycopg.Error) as error:
        if isinstance(error, psycopg.Error) and error.sqlstate != FENCED:
            raise
        sys.exit(f"replaced: {error}")

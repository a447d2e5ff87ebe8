"""The one writer of a collection."""

import contextlib
import sys
from collections.abc import Callable

import tideline
from tideline import Lsn

import store
from common import connect


class Owner:
    """Making one takes the collection from whoever had it."""

    def __init__(self, client: tideline.Client, name: str) -> None:
        self.client = client
        self.store = connect("STORE")
        self.pg = client.domain("pg", Lsn)
        self.collection = self.pg.collection(name)
        self.epoch = client.claim(self.collection)
        (frontier,) = client.frontiers(self.collection)
        if frontier.upper is None:
            sys.exit(f"{name} is closed")
        self.upper = frontier.upper
        store.take_over(self.store, name, self.epoch, self.upper.ticks)

    def append(self, versions: list[store.Version], through: Lsn) -> None:
        """These must be all the versions from its upper through that timestamp."""
        store.write(self.store, self.collection.name, self.epoch, versions)
        while self.upper <= through:
            # Reporting again is safe, and tells an owner that was replaced meanwhile so.
            with contextlib.suppress(tideline.Unavailable, tideline.Timeout):
                self.client.advance(self.collection.through(through))
                self.upper = through + 1


def run(name: str, step: Callable[[Owner], None]) -> None:
    """Repeats the step until another process has claimed the collection."""
    with tideline.Client(application=f"owner of {name}") as client:
        try:
            owner = Owner(client, name)
            print(f"owns {name} under epoch {owner.epoch}", flush=True)
            while True:
                step(owner)
        except (store.Fenced, tideline.Fenced) as error:
            sys.exit(f"replaced: {error}")

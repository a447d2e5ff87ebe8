#!/usr/bin/python3
"""Reads the copy as a web service would, through pools. The argument is an LSN or a token."""

import os
import sys
from typing import NamedTuple

from psycopg_pool import ConnectionPool

import store
from common import value


class Page(NamedTuple):
    balances: dict[int, int]
    total: int
    token: str  # for the user's cookie


class Reader:
    """Any number of threads may share one."""

    def __init__(self) -> None:
        self.tideline = ConnectionPool(os.environ["TIDELINE"], min_size=2)
        self.store = ConnectionPool(os.environ["STORE"], min_size=2)

    def read(self, after: str) -> Page:
        # The transaction holds both collections until the block ends, and fails if it could not.
        with self.tideline.connection() as tideline, self.store.connection() as versions:
            ts = value(tideline, "SELECT ts() FROM accounts, total ON TIMELINE web AFTER %s", after)
            return Page(
                store.read(versions, "accounts", ts),
                store.read(versions, "total", ts).get(0, 0),
                value(tideline, "SELECT ts()::text FROM accounts"),
            )

    def close(self) -> None:
        self.tideline.close()
        self.store.close()


if __name__ == "__main__":
    reader = Reader()
    print(reader.read(sys.argv[1]))
    reader.close()

#!/usr/bin/python3
"""Reads the copy as a web service would. The argument is an LSN or a token."""

import contextlib
import os
import sys
from typing import NamedTuple

import tideline
from psycopg_pool import ConnectionPool

import store


class Page(NamedTuple):
    balances: dict[int, int]
    total: int
    token: str  # for the user's cookie


class Reader:
    """Any number of threads may share one."""

    def __init__(self) -> None:
        self.client = tideline.Client(application="reader")
        self.pg = self.client.domain("pg", tideline.Lsn)
        self.store = ConnectionPool(os.environ["STORE"], min_size=2)

    def read(self, after: str) -> Page:
        # A node that fails can leave it in doubt whether the hold stood.
        with contextlib.suppress(tideline.HoldLost, tideline.Unavailable):
            return self.read_once(after)
        return self.read_once(after)

    def read_once(self, after: str) -> Page:
        pg = self.pg
        both = pg.collection("accounts"), pg.collection("total")
        # Leaving the block raises unless the hold stood, so no page of compacted data gets out.
        with (
            self.client.acquire(*both, timeline=pg.timeline("web"), after=pg.parse(after)) as hold,
            self.store.connection() as versions,
        ):
            return Page(
                store.read(versions, "accounts", hold.ts.ticks),
                store.read(versions, "total", hold.ts.ticks).get(0, 0),
                hold.ts.token,
            )

    def close(self) -> None:
        self.client.close()
        self.store.close()


if __name__ == "__main__":
    with contextlib.closing(Reader()) as reader:
        print(reader.read(sys.argv[1]))

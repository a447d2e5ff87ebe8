#!/usr/bin/python3
"""Copies the source's table `accounts`. A change's timestamp is the LSN where its commit ends."""

import contextlib
import re
import time
from collections.abc import Iterator

import psycopg
from tideline import Domain, Lsn

import owner
from common import connect, value

POLL_S = 0.02
OLD_KEY = r" (?:old-key: )?id\[integer\]:(-?\d+)"
NEW_ROW = r" (?:new-tuple: )?id\[integer\]:(-?\d+) balance\[bigint\]:(-?\d+)"
CHANGE = re.compile(rf"(?:INSERT|UPDATE|DELETE):(?:{OLD_KEY})??(?:{NEW_ROW})?")
ADVANCE_SLOT = """
    SELECT pg_replication_slot_advance(slot_name, greatest(%s, confirmed_flush_lsn))
    FROM pg_replication_slots WHERE slot_name = 'cdc'"""

source = connect("SOURCE")


def commits(pg: Domain[Lsn], through: Lsn) -> Iterator[tuple[Lsn, dict[int, int | None]]]:
    """Those that the slot still has, each with the balances that it left."""
    balances: dict[int, int | None] = {}
    decoded = "SELECT lsn::text, data FROM pg_logical_slot_peek_changes('cdc', %s, NULL)"
    for position, line in source.execute(decoded, [str(through)]).fetchall():
        if line.startswith("COMMIT"):
            yield pg.parse(position), balances
            balances = {}
        elif line.startswith("table ") and "public.accounts" in re.split("[ ,:]", line):
            change = CHANGE.fullmatch(line.removeprefix("table public.accounts: "))
            if change is None:
                raise ValueError(f"cannot copy this change: {line}")
            removed, key, balance = change.groups()
            if removed:
                balances[int(removed)] = None
            if key:
                balances[int(key)] = int(balance)


def step(accounts: owner.Owner) -> None:
    time.sleep(POLL_S)
    through = accounts.pg.parse(value(source, "SELECT pg_current_wal_flush_lsn()::text"))
    if through < accounts.upper:
        return
    # A former owner that has just woken may have the slot for a moment.
    with contextlib.suppress(psycopg.errors.ObjectInUse):
        kept = commits(accounts.pg, through)
        new = [(ts, rows) for ts, rows in kept if accounts.upper <= ts <= through]
        versions = [(key, ts.ticks, n) for ts, rows in new for key, n in rows.items()]
        accounts.append(versions, through)
        if new:
            # Not `through`, which may lie inside a commit that the slot would then skip.
            source.execute(ADVANCE_SLOT, [str(new[-1][0])])


owner.run("accounts", step)

#!/usr/bin/python3
"""Copies the source's table `accounts`. A change's timestamp is the LSN where its commit ends."""

import contextlib
import re
import time
from collections.abc import Iterator

import psycopg

import owner
from common import connect, lsn, value

POLL_S = 0.02
OLD_KEY = r" (?:old-key: )?id\[integer\]:(-?\d+)"
NEW_ROW = r" (?:new-tuple: )?id\[integer\]:(-?\d+) balance\[bigint\]:(-?\d+)"
CHANGE = re.compile(rf"(?:INSERT|UPDATE|DELETE):(?:{OLD_KEY})??(?:{NEW_ROW})?")
ADVANCE_SLOT = """
    SELECT pg_replication_slot_advance(slot_name, greatest(%s, confirmed_flush_lsn))
    FROM pg_replication_slots WHERE slot_name = 'cdc'"""

source = connect("SOURCE")


def commits(through: int) -> Iterator[tuple[int, dict[int, int | None]]]:
    """Those that the slot still has, each with the balances that it left."""
    balances: dict[int, int | None] = {}
    decoded = "SELECT lsn - '0/0', data FROM pg_logical_slot_peek_changes('cdc', %s, NULL)"
    for position, line in source.execute(decoded, [lsn(through)]).fetchall():
        if line.startswith("COMMIT"):
            yield int(position), balances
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
    through = int(value(source, "SELECT pg_current_wal_flush_lsn() - '0/0'"))
    if through < accounts.upper:
        return
    # A former owner that has just woken may have the slot for a moment.
    with contextlib.suppress(psycopg.errors.ObjectInUse):
        new = [commit for commit in commits(through) if accounts.upper <= commit[0] <= through]
        accounts.append([(key, ts, n) for ts, rows in new for key, n in rows.items()], through)
        if new:
            # Not `through`, which may lie inside a commit that the slot would then skip.
            source.execute(ADVANCE_SLOT, [lsn(new[-1][0])])


owner.run("accounts", step)

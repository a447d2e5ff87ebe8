#!/usr/bin/python3
"""Keeps `total`, the sum of all balances, and lags on purpose."""

import time

import owner
import store

LAG_S = 0.3


def step(total: owner.Owner) -> None:
    time.sleep(LAG_S)
    # INPUTS keeps `accounts` readable from this view's upper on, so it needs no hold.
    through = total.client.read(total.pg.collection("accounts")).ts
    if through >= total.upper:
        times = store.changed_at(total.store, "accounts", total.upper.ticks, through.ticks)
        sums = {ts: sum(store.read(total.store, "accounts", ts).values()) for ts in times}
        total.append([(0, ts, n) for ts, n in sums.items()], through)


owner.run("total", step)

#!/usr/bin/python3
"""Deletes the versions that no reader and no view can need any more."""

import tideline

import store
from common import connect

with tideline.Client(application="compactor") as client, connect("STORE") as versions:
    pg = client.domain("pg", tideline.Lsn)
    for frontiers in client.watch(pg.collection("accounts"), pg.collection("total")):
        for frontier in frontiers:
            if frontier.since is not None:
                store.compact(versions, frontier.name, frontier.since.ticks)

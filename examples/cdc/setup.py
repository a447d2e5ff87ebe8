#!/usr/bin/python3
"""Makes the source's table and slot, the store, and their names in Tideline."""

import store
from common import connect, value

with connect("SOURCE") as source:
    source.execute("CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL)")
    slot = "pg_create_logical_replication_slot('cdc', 'test_decoding')"
    start = value(source, f"SELECT lsn FROM {slot}")

with connect("STORE") as versions:
    versions.execute(store.SCHEMA)

with connect("TIDELINE") as tideline:
    empty = f"TIME DOMAIN pg, SINCE '{start}', UPPER '{start}' + 1"
    tideline.execute("CREATE TIME DOMAIN pg (TYPE PG_LSN)")
    tideline.execute(f"CREATE COLLECTION accounts ({empty})")
    tideline.execute(f"CREATE COLLECTION total ({empty}, INPUTS (accounts))")
    tideline.execute("CREATE TIMELINE web (TIME DOMAIN pg)")

#!/usr/bin/python3
"""Makes the source's table and slot, the store, and their names in Tideline."""

import tideline

import store
from common import connect, value

with connect("SOURCE") as source:
    source.execute("CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL)")
    slot = "pg_create_logical_replication_slot('cdc', 'test_decoding')"
    start = value(source, f"SELECT lsn FROM {slot}")

with connect("STORE") as versions:
    versions.execute(store.SCHEMA)

with tideline.Client() as client:
    empty = f"TIME DOMAIN pg, SINCE '{start}', UPPER '{start}' + 1"
    client.sql("CREATE TIME DOMAIN pg (TYPE PG_LSN)")
    client.sql(f"CREATE COLLECTION accounts ({empty})")
    client.sql(f"CREATE COLLECTION total ({empty}, INPUTS (accounts))")
    client.sql("CREATE TIMELINE web (TIME DOMAIN pg)")

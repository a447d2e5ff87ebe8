#!/usr/bin/python3
"""Deletes the versions that no reader and no view can need any more."""

import store
from common import connect

with connect("TIDELINE") as tideline, connect("STORE") as versions:
    for name, _domain, since, *_ in tideline.cursor().stream("SUBSCRIBE TO accounts, total"):
        store.compact(versions, name, since)

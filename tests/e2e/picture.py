"""picture.py TIDELINE FILE [WIDTH [light|dark]] saves the status page of a busy cluster."""

import pathlib
import random
import sys
import tempfile
import time

from cluster import Cluster, eventually
from web import chromium, emulate, run_all, with_http

STAGE_S = 10
PROMPT = ["shop.customers", "shop.orders", "shop.payments", "views.revenue"]
# In one step, since the page replaces its rows every second.
CLICK = "const row = document.querySelector(arguments[0]); row?.click(); return row !== null"


def populate(node):
    def clock(name, since, upper, retain):
        return (
            f"CREATE COLLECTION {name} (SINCE now() - '{since}', UPPER now() - '{upper}',"
            f" RETAIN HISTORY '{retain}')"
        )

    with node.connect() as client:
        client.call("hello", {"application": "backup"})
        client.sql(
            clock("shop.customers", "10min", "1s", "10min"),
            clock("shop.orders", "3h", "179min", "1min"),
            clock("shop.payments", "3h", "179min", "1min"),
            clock("views.revenue", "2s", "1s", "2s"),
            clock("feeds.clicks", "50min", "4min", "45min"),
            "CREATE HOLD nightly ON (shop.orders, shop.payments) AT EARLIEST",
            "CREATE HOLD audit ON (shop.payments) AT now() - '12min' NOWAIT",
            "CREATE TIME DOMAIN bank (TYPE COUNTER)",
            "CREATE COLLECTION accounts (TIME DOMAIN bank, UPPER AUTO, RETAIN HISTORY 100)",
            "CREATE COLLECTION ledger (TIME DOMAIN bank, UPPER AUTO, RETAIN HISTORY 500)",
            "SET timeline = bank",
            "SELECT finalize(48200)",
        )
    with node.connect() as writer:
        writer.call("hello", {"application": "teller"})
        writer.sql("SELECT next_ts() FOR ledger", "SET timeline = bank", "SELECT finalize(48240)")


def keep_busy(client, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        work = [f"ADVANCE COLLECTION {name} THROUGH now()" for name in PROMPT]
        work += ["SELECT next_ts()"] * random.randint(1, 9)
        run_all(client, work + ["SELECT ts()"] * random.randint(10, 150))
        time.sleep(0.05)


def main(binary, path, width="1200", scheme="light"):
    with tempfile.TemporaryDirectory() as directory, chromium() as browser:
        flags = "--election-timeout-ms", "2000", "--history-sample-seconds", "1"
        cluster = Cluster(binary, pathlib.Path(directory), flags=flags)
        try:
            leader = with_http(cluster).leader()
            populate(leader)
            with leader.connect() as client:
                client.call("hello", {"application": "reports"})
                keep_busy(client, STAGE_S / 2)
                client.sql("CREATE HOLD export ON (views.revenue) AT EARLIEST")
                keep_busy(client, 2 * STAGE_S)
                client.sql("DROP HOLD export")
                keep_busy(client, STAGE_S / 2)
                client.sql("BEGIN ACQUIRE READ HOLDS (views.revenue)")
                emulate(browser, int(width), scheme)
                browser.get(f"http://{leader.http_address}/")
                keep_busy(client, STAGE_S)
                for _ in "open", "close":
                    eventually(lambda: browser.execute_script(CLICK, "[data-plot='views.revenue']"))
                browser.find_element("css selector", "h1").click()
                keep_busy(client, STAGE_S / 5)
                height = browser.execute_script("return document.body.scrollHeight")
                emulate(browser, int(width), scheme, height)
                browser.save_screenshot(path)
        finally:
            cluster.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])

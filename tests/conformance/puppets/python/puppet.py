"""The Python client's puppet, as docs/conformance.md describes it: puppet.py asyncio|blocking.

Each call is written once, as a coroutine. With the blocking client it never suspends."""

import asyncio
import contextlib
import inspect
import json
import os
import queue
import signal
import sys
import threading

import tideline
from tideline import UNTYPED

BLOCKING = {"asyncio": False, "blocking": True}[sys.argv[1]]
CANCELLED = {"code": "cancelled", "message": "the call was cancelled"}

output = threading.Lock()


def say(order, **answer):
    line = json.dumps({"id": order["id"], **answer}, default=lambda ts: [ts.domain_id, ts.ticks])
    with output:
        sys.stdout.write(line + "\n")
        sys.stdout.flush()


async def result(value):
    return await value if inspect.isawaitable(value) else value


async def enter(scope):
    return scope.__enter__() if BLOCKING else await scope.__aenter__()


async def leave(scope):
    return await result((scope.__exit__ if BLOCKING else scope.__aexit__)(None, None, None))


def stamp(pair):
    return None if pair is None else tideline.Timestamp(*pair)


def seconds(ms):
    return None if ms is None else ms / 1000


def arguments(order, *names):
    """Those of the names that the order has, and its timeout, as the client takes them."""
    given = {name: order[name] for name in names if order.get(name) is not None}
    for name in given.keys() & {"after", "as_of", "at_least"}:
        given[name] = stamp(given[name])
    if "timeline" in given:
        given["timeline"] = timeline(order)
    if "timeout_ms" in order:
        given["timeout"] = seconds(order["timeout_ms"])
    return given


def timeline(order):
    return UNTYPED.timeline(order.get("timeline"))


def collections(order):
    return map(UNTYPED.collection, order["collections"])


def frontiers(listed):
    return [vars(frontier) for frontier in listed]


class Calls:
    """A method for each call, which takes the order and returns its `ok`."""

    READ = "timeline", "after", "as_of", "at_least", "wait"

    def __init__(self):
        self.client = None
        self.holds = {}
        self.watches = {}

    async def open(self, order):
        options = arguments(order, "application", "user", "password", "tls_ca", "cluster")
        if "lease_ms" in order:
            options["lease"] = seconds(order["lease_ms"])
        kind = tideline.Client if BLOCKING else tideline.AsyncClient
        await self.close(order)
        self.client = kind(order.get("addresses"), **options)
        await result(self.client.ping())

    async def close(self, order):
        if self.client:
            await result(self.client.close())

    async def cluster(self, order):
        return self.client.cluster

    async def ts(self, order):
        return await result(self.client.ts(timeline(order), **arguments(order, "after")))

    async def next(self, order):
        return await result(self.client.next(timeline(order), **arguments(order, "count")))

    async def finalize(self, order):
        await result(self.client.finalize(timeline(order), stamp(order["ts"]), **arguments(order)))

    async def read(self, order):
        options = arguments(order, *self.READ)
        return vars(await result(self.client.read(*collections(order), **options)))

    async def acquire(self, order):
        scope = self.client.acquire(*collections(order), **arguments(order, *self.READ))
        hold = await enter(scope)
        self.holds[order["id"]] = scope, hold
        return {"ts": hold.ts, "ready": hold.ready}

    async def trusted_ms(self, order):
        _, hold = self.holds.get(order["hold"], (None, None))
        return int(hold.trusted_for() * 1000) if hold else 0

    async def release(self, order):
        scope, hold = self.holds.pop(order["hold"])
        hold.release_timeout = seconds(order.get("timeout_ms"))
        await leave(scope)

    async def hold(self, order):
        options = arguments(order, "max_hold_lag", "epoch")
        options.update(at=stamp(order["ts"]), ttl=seconds(order.get("ttl_ms")))
        if order.get("ttl_ms") == 2**63 - 1:
            options["ttl"] = float("inf")
        await result(self.client.hold(order["name"], *collections(order), **options))

    async def claim(self, order):
        return await result(self.client.claim(*collections(order), **arguments(order, "holds")))

    async def advance(self, order):
        def report(upper):
            collection, from_ = UNTYPED.collection(upper["collection"]), stamp(upper.get("from"))
            if upper["ts"] is None:
                return collection.closed(from_=from_)
            make = collection.through if order.get("through") else collection.to
            return make(stamp(upper["ts"]), from_=from_)

        reports = map(report, order["uppers"])
        return frontiers(await result(self.client.advance(*reports, **arguments(order, "epoch"))))

    async def frontiers(self, order):
        listed = self.client.frontiers(*collections(order), **arguments(order))
        return frontiers(await result(listed))

    async def open_write(self, order):
        options = arguments(order, "count", "timeline", "token", "epoch")
        return vars(await result(self.client.open_write(*collections(order), **options)))

    async def finish(self, order):
        await result(self.client.finish(stamp(order["ts"]), **arguments(order, "epoch")))

    async def bind(self, order):
        ends = stamp(order["from"]), stamp(order["to"])
        await result(self.client.bind(*ends, **arguments(order, "epoch")))

    async def reclock(self, order):
        options = arguments(order)
        into = await result(self.client.domain(order["domain"], tideline.Timestamp, **options))
        return await result(self.client.reclock(stamp(order["from"]), into, **options))

    async def sql(self, order):
        rows = await result(self.client.sql(order["statement"], **arguments(order)))
        return {"tag": rows.tag, "columns": rows.columns, "rows": rows.rows}

    def make_watch(self, order):
        progress = seconds(order.get("progress_ms"))
        return self.client.watch(*collections(order), progress=progress, **arguments(order))

    async def watch(self, order):
        with contextlib.closing(self.watches.get(order["id"]) or self.make_watch(order)) as watch:
            first = True
            while (update := await result((next if BLOCKING else anext)(watch, None))) is not None:
                if update or first:
                    say(order, update=frontiers(update))
                else:
                    say(order, heartbeat=True)
                first = False
        raise tideline.Cancelled("the watch was closed")

    async def answer(self, order):
        try:
            return {"ok": await getattr(self, order["call"])(order)}
        except tideline.Error as error:
            details = {name: value for name, value in vars(error).items() if value is not None}
            return {"error": {**details, "code": error.code, "message": str(error)}}

    async def end(self):
        await self.close(None)
        for scope, _ in self.holds.values():
            with contextlib.suppress(tideline.Error):
                await leave(scope)


def crash(kind, error, traceback):
    sys.__excepthook__(kind, error, traceback)
    os._exit(1)


async def serve_with_tasks(calls):
    loop = asyncio.get_running_loop()
    tasks, ended = {}, asyncio.Event()

    def report(order, task):
        del tasks[order["id"]]
        if task.cancelled():
            say(order, error=CANCELLED)
        elif error := task.exception():
            crash(type(error), error, error.__traceback__)
        else:
            say(order, **task.result())

    def start(order):
        if order["call"] == "cancel":
            if order["order"] in tasks:
                tasks[order["order"]].cancel()
            say(order, ok=None)
        else:
            tasks[order["id"]] = task = asyncio.create_task(calls.answer(order))
            task.add_done_callback(lambda task: report(order, task))

    def read_orders():
        for line in sys.stdin:
            loop.call_soon_threadsafe(start, json.loads(line))
        loop.call_soon_threadsafe(ended.set)

    threading.Thread(target=read_orders, daemon=True).start()
    await ended.wait()
    await calls.end()


def complete(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("a blocking call suspended")


def serve_with_threads(calls):
    for_main = queue.SimpleQueue()
    cancelled, interruptible, threads = set(), [], []

    def on_sigint(*_):
        if interruptible and interruptible[0] in cancelled:
            interruptible.clear()
            raise KeyboardInterrupt

    def obey(order):
        say(order, **complete(calls.answer(order)))

    def read_orders():
        for order in map(json.loads, sys.stdin):
            if order["call"] == "cancel":
                if order["order"] in calls.watches:
                    calls.watches[order["order"]].close()
                else:
                    cancelled.add(order["order"])
                    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                say(order, ok=None)
            elif order.get("cancellable") and order["call"] != "watch":
                for_main.put(order)
            else:
                if order["call"] == "watch":
                    with contextlib.suppress(tideline.Error):  # its thread reports that
                        calls.watches[order["id"]] = calls.make_watch(order)
                threads[:] = filter(threading.Thread.is_alive, threads)
                threads.append(threading.Thread(target=obey, args=[order]))
                threads[-1].start()
        complete(calls.close(None))
        for_main.put(None)

    signal.signal(signal.SIGINT, on_sigint)
    threading.Thread(target=read_orders, daemon=True).start()
    while order := for_main.get():
        answer = {"error": CANCELLED}
        with contextlib.suppress(KeyboardInterrupt):
            interruptible.append(order["id"])
            if order["id"] not in cancelled:
                answer = complete(calls.answer(order))
            interruptible.clear()
        say(order, **answer)
    for thread in threads:
        thread.join()
    complete(calls.end())


if __name__ == "__main__":
    threading.excepthook = lambda failure: crash(*failure[:3])
    if BLOCKING:
        serve_with_threads(Calls())
    else:
        asyncio.run(serve_with_tasks(Calls()))

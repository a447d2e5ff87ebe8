"""Timestamps of two domains do not mix in the Python client: neither for mypy nor at run time."""

import operator
import os
import pathlib
import pickle
import re
import subprocess
import sys

import pytest

SOURCE = pathlib.Path(__file__).resolve().parents[2] / "clients/python/src"
sys.path.insert(0, str(SOURCE))

import tideline  # noqa: E402 (found through the path above)
from tideline import EPOCH_MS, UNTYPED, Counter, DomainMismatch, Lsn, Millis  # noqa: E402

COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]

PROGRAM = """
from typing import assert_type

from tideline import EPOCH_MS, AsyncClient, Client, Frontier, Lsn, Millis


class Billing(Lsn): ...
class Stock(Lsn): ...


async def main(client: CLIENT) -> None:
    pg = AWAIT client.domain("pg", Lsn)
    orders, clicks = pg.collection("orders"), EPOCH_MS.collection("clicks")
    lsn, ms = AWAIT client.ts(pg), AWAIT client.next(EPOCH_MS)
    billing, stock = AWAIT client.domain("b", Billing), AWAIT client.domain("s", Stock)

    assert_type(lsn + 1, Lsn)
    assert_type(pg.parse("0/1") < lsn, bool)
    assert_type(lsn == lsn, bool)
    assert_type(AWAIT client.ts(billing.timeline("t")), Billing)
    assert_type(AWAIT client.reclock(lsn, EPOCH_MS), Millis)
    assert_type((AWAIT client.read(orders, after=lsn)).ts, Lsn)
    assert_type((AWAIT client.open_write(clicks)).ts, Millis)
    AWAIT client.finalize(pg, lsn)
    AWAIT client.advance(orders.through(lsn), clicks.to(ms, from_=ms))
    ASYNC with client.acquire(orders, timeline=pg.timeline("web")) as hold:
        assert_type(hold.ts, Lsn)
    ASYNC with client.write(clicks) as written:
        assert_type(written, Millis)
    ASYNC for update in client.watch(orders):
        assert_type(update, list[Frontier[Lsn]])

    lsn < ms  # wrong
    ms >= lsn  # wrong
    lsn == ms  # wrong
    lsn != ms  # wrong
    lsn < 5  # wrong
    lsn + lsn  # wrong
    lsn.ticks_after(ms)  # wrong
    billing.at(1) < stock.at(1)  # wrong
    billing.at(1) == stock.at(1)  # wrong
    orders.through(ms)  # wrong
    orders.to(lsn, from_=ms)  # wrong
    billing.collection("c").to(stock.at(1))  # wrong
    AWAIT client.finalize(pg, ms)  # wrong
    AWAIT client.finalize(pg, 5)  # wrong
    AWAIT client.finalize(billing, stock.at(1))  # wrong
    AWAIT client.ts(EPOCH_MS, after=lsn)  # wrong
    AWAIT client.read(orders, clicks)  # wrong
    AWAIT client.read(orders, as_of=ms)  # wrong
    AWAIT client.read(orders, timeline=EPOCH_MS)  # wrong
    AWAIT client.hold("h", orders, at=ms)  # wrong
    AWAIT client.open_write(clicks, timeline=pg)  # wrong
    client.acquire(orders, after=ms)  # wrong
    client.acquire(orders).ts  # wrong
"""
APIS = {
    "blocking.py": PROGRAM.replace("AWAIT ", "").replace("ASYNC ", "").replace("CLIENT", "Client"),
    "waiting.py": (
        PROGRAM.replace("AWAIT", "await").replace("ASYNC", "async").replace("CLIENT", "AsyncClient")
    ),
}


@pytest.fixture
def client(node):
    with tideline.Client(node.address) as client:
        client.sql("CREATE TIME DOMAIN pg (TYPE PG_LSN)")
        client.sql("CREATE COLLECTION a (TIME DOMAIN pg, RETAIN HISTORY FOREVER)")
        yield client


def test_mypy_finds_each_mistake_and_nothing_else(tmp_path):
    wrong = set()
    for name, text in APIS.items():
        (tmp_path / name).write_text(text)
        wrong |= {f"{name}:{n}" for n, line in enumerate(text.split("\n"), 1) if "# wrong" in line}
    checked = subprocess.run(
        ["mypy", "--strict", "--cache-dir", SOURCE.parents[2] / "build/mypy-mistakes", *APIS],
        cwd=tmp_path,
        env={**os.environ, "MYPYPATH": str(SOURCE)},
        capture_output=True,
        text=True,
    )
    assert set(re.findall(r"^(\S+:\d+): error", checked.stdout, re.M)) == wrong, checked


@pytest.mark.parametrize("compare", COMPARISONS)
def test_only_timestamps_of_one_domain_compare(compare):
    for left, right in (4, 5), (5, 5), (5, -4):
        assert compare(Lsn(7, left), Lsn(7, right)) == compare(left, right)
    for other in Millis(1, 5), Lsn(8, 5):
        with pytest.raises(DomainMismatch):
            compare(Lsn(7, 5), other)


def test_timestamps_are_values():
    ts = Lsn(7, 0x16B374D848)
    assert (str(ts), (ts + 8).ticks_after(ts - 2)) == ("16/B374D848", 10)
    assert len({ts, pickle.loads(pickle.dumps(ts)), Millis(1, ts.ticks)}) == 2
    with pytest.raises(TypeError, match="no time domain"):
        sorted([ts, 5])
    with pytest.raises(tideline.OutOfRange):
        Counter(7, 2**63 - 1) + 1


def test_tokens_are_the_servers(client):
    pg = client.domain("pg", Lsn)
    for domain, ticks in (pg, 0x16B374D848), (EPOCH_MS, -5):
        ((token,),) = client.sql(f"SELECT ({ticks}::{domain.name})::text").rows
        assert domain.at(ticks).token == token
        assert domain.parse(token) == domain.at(ticks)
        assert type(domain.parse(token)) is domain.kind
    for domain, text in (pg, EPOCH_MS.at(5).token), (EPOCH_MS, pg.at(5).token), (EPOCH_MS, "0/5"):
        with pytest.raises(DomainMismatch):
            domain.parse(text)
    for text in "", "5", "t" + "0" * 24, pg.at(5).token + "\n", "1/123456789":
        with pytest.raises(tideline.InvalidArgument):
            pg.parse(text)


def test_a_domain_is_only_of_its_own_type(client):
    kinds = {
        "COUNTER": Counter,
        "PG_LSN": Lsn,
        "HYBRID": tideline.Hybrid,
        "EpochMillis": Millis,
        "TIMESTAMP(6) WITH TIME ZONE": tideline.Micros,
        "DateTime64(9, 'Asia/Tokyo')": tideline.Nanos,
    }
    for type_name, kind in kinds.items():
        name = f"it's 100% \\{kind.__name__}"
        client.sql(f'CREATE TIME DOMAIN "{name}" (TYPE {type_name})')
        assert type(client.ts(client.domain(name, kind))) is kind
        for other in set(kinds.values()) - {kind}:
            with pytest.raises(DomainMismatch):
                client.domain(name, other)
    with pytest.raises(tideline.UnknownObject):
        client.domain("p_", Lsn)


def test_a_name_from_the_wrong_domain_gives_no_timestamp_and_leaves_nothing(client):
    client.sql("CREATE COLLECTION ms (UPPER AUTO)")
    pg = client.domain("pg", Lsn)
    misplaced = pg.collection("ms")
    for call in (
        lambda: client.ts(pg.timeline("mz_system")),
        lambda: client.next(pg.timeline(None)),
        lambda: client.read(misplaced),
        lambda: client.frontiers(misplaced),
        lambda: client.acquire(misplaced).__enter__(),
        lambda: client.open_write(misplaced),
        lambda: next(client.watch(misplaced)),
        lambda: client.finalize(pg, EPOCH_MS.at(5)),
    ):
        with pytest.raises(DomainMismatch):
            call()
    assert client.sql("SHOW WRITES").rows == []
    assert "session" not in [row[4] for row in client.sql("SHOW HOLDS").rows]
    assert client.read(UNTYPED.collection("ms")).ts.domain_id == EPOCH_MS.id


def test_a_domain_outlives_a_restart_but_orders_nothing_across_it(client, node):
    pg = client.domain("pg", Lsn)
    a = pg.collection("a")
    client.advance(a.through(pg.parse("0/900")))
    before = client.ts(pg)
    with client.watch(a) as updates:
        next(updates)
        with node.connect() as other:
            other.sql("ALTER TIME DOMAIN pg RESTART AT '0/500'")
        assert str(next(updates)[0].upper) == "0/501"
    after = client.ts(pg)
    assert (type(after), str(after)) == (Lsn, "0/500")
    with pytest.raises(DomainMismatch):
        max(before, after)

    # What both histories share is still valid, and nothing else of the old one.
    assert client.read(a, as_of=pg.parse("0/400")).ready
    assert client.advance(a.through(pg.parse("0/500"))) == []
    for abandoned in before, pg.parse(before.token), pg.parse("0/901"):
        with pytest.raises(DomainMismatch):
            client.advance(a.through(abandoned))

    renewed = client.domain("pg", Lsn)
    client.advance(a.through(renewed.parse("0/901")))
    assert client.read(a).ts == renewed.parse("0/901")
    with pytest.raises(DomainMismatch):
        client.read(a, after=renewed.parse(before.token))

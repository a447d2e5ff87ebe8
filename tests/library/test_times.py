"""libtideline's time functions and the server's zones, against Python's zoneinfo."""

import datetime
import os
import random
import shutil
import subprocess
import zoneinfo
from pathlib import Path

import pytest

from rpc import RpcError

EPOCH = datetime.datetime(1970, 1, 1)
DAY_S = 86400
MILLIS = (1, "TIMESTAMP(3)")
SECONDS = (2, "TIMESTAMP(0) WITH TIME ZONE")
NANOS = (3, "DateTime64(9, 'Asia/Tokyo')")
LSN = (4, "PG_LSN")
TYPES = [
    "timestamp",
    "TIMESTAMP (2) without time zone",
    "Timestamp With Time Zone",
    "TIMESTAMPTZ(9)",
    "DateTime64(1)",
    "datetime64( 4 , 'utc' )",
    "DateTime64(5,'Asia/Kathmandu')",
    "EpochMillis",
    "PostgresLsn",
    "pg_lsn",
    "BIGINT",
    "COUNTER",
]


@pytest.fixture
def ask(build):
    """Makes calls through times.c, and returns a line for each."""

    def run(calls, **variables):
        done = subprocess.run(
            [build / "tests" / "library" / "library_times"],
            input="".join("\t".join(map(str, call)) + "\n" for call in calls),
            capture_output=True,
            text=True,
            env={**os.environ, **variables},
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


def check(ask, cases, **variables):
    """An expected answer with a colon and a space is an error's name, and part of its message."""
    answers = ask([call for call, _ in cases], **variables)
    for (call, expected), answer in zip(cases, answers, strict=True):
        name, is_error, part = str(expected).partition(": ")
        assert answer.startswith(name) and part in answer if is_error else answer == name, call


def offset_s(zone, utc_s):
    return int(datetime.datetime.fromtimestamp(utc_s, zone).utcoffset().total_seconds())


def changes(zone, year):
    """The seconds in that year at which the offset changes."""
    first = int((datetime.datetime(year, 1, 1) - EPOCH).total_seconds())
    for low in range(first, first + 365 * DAY_S, 30 * DAY_S):
        high = low + 30 * DAY_S
        if offset_s(zone, low) != offset_s(zone, high):
            while high - low > 1:
                middle = (low + high) // 2
                same = offset_s(zone, middle) == offset_s(zone, low)
                low, high = (middle, high) if same else (low, middle)
            yield high


def reading(zone, local):
    """What parsing the local time must give."""
    early, late = (int(local.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
    if early == late:
        return early
    return "invalid_argument: " + ("is ambiguous" if early < late else "does not exist")


def cases_at(zone, utc_s):
    domain = (7, f"DateTime64(0, '{zone.key}')")
    shown = datetime.datetime.fromtimestamp(utc_s, zone)
    local = shown.replace(tzinfo=None)
    text = str(local) if reading(zone, local) == utc_s else str(shown).removesuffix(":00")
    yield ("print", *domain, utc_s), text
    yield ("parse", *domain, text), utc_s
    for near in (local + datetime.timedelta(seconds=step) for step in (-1, 0, 1)):
        yield ("parse", *domain, near), reading(zone, near)


def test_every_zone_agrees_with_python(ask):
    names = sorted(zoneinfo.available_timezones() - {"localtime"})
    assert len(names) > 300, "install tzdata"
    draw = random.Random(1)
    cases = []
    for zone in map(zoneinfo.ZoneInfo, names):
        years = [2026, 2037, 2038, draw.randrange(2039, 9999), *draw.sample(range(1880, 2026), 8)]
        instants = [at + step for year in years for at in changes(zone, year) for step in (-1, 0)]
        for utc_s in [*instants, draw.randrange(-(10**10), 10**11), -(10**10)]:
            cases += cases_at(zone, utc_s)
    assert sum("ambiguous" in str(expected) for _, expected in cases) > 1000
    assert sum("not exist" in str(expected) for _, expected in cases) > 1000
    check(ask, cases, TZDIR="", TZ="Pacific/Chatham")


def test_each_function(ask):
    check(
        ask,
        [
            (("parse", *MILLIS, "2026-12-25T13:30:00.123 Asia/Kolkata"), 1798185600123),
            (("parse", *MILLIS, "-5"), -5),
            (("parse", *MILLIS, "2026-12-25 08:00:00.1234"), "invalid_argument: more digits"),
            (("parse", *MILLIS, "16/B"), "domain_mismatch: an LSN"),
            (("parse", *NANOS, "2263-01-01"), "out_of_range: outside the range"),
            (("parse", *LSN, "16/b374d848"), 0x16B374D848),
            (("parse", 0, "COUNTER", "1"), "domain_mismatch: absent"),
            (("parse", 1, "TIMESTAMP(10)", "1"), "invalid_argument: not a time type"),
            (("parse", 1, "DateTime64(3, 'UTC", "1"), "invalid_argument: not a time type"),
            (("parse", 1, "DateTime64(3, 'No/Such')", "1"), "invalid_argument: no such name"),
            (("print", *NANOS, -1), "1970-01-01 08:59:59.999999999"),
            (("print", *SECONDS, 0), "1970-01-01 00:00:00+00"),
            (("print", *LSN, 0x16B374D848), "16/B374D848"),
            (("print", *LSN, 0, 4), "0/0"),
            (("print", *LSN, 0, 3), "invalid_argument: needs 4 bytes"),
            (("cast", *MILLIS, -1, *SECONDS), -1),
            (("cast", *MILLIS, -1, *NANOS), -1000000),
            (("cast", *SECONDS, 9223372037, *NANOS), "out_of_range: 2262-04-11"),
            (("cast", *LSN, 1, *LSN), 1),
            (("cast", *LSN, 1, 5, "PG_LSN"), "domain_mismatch: never mix"),
            (("cast", *MILLIS, 1, *LSN), "domain_mismatch: never mix"),
            (("compare", *MILLIS, 1000, *SECONDS, 1), 0),
            (("compare", *SECONDS, -(2**63), *NANOS, -(2**63)), -1),
            (("compare", *LSN, 2, *LSN, 1), 1),
            (("compare", *LSN, 1, *MILLIS, 1), "domain_mismatch: never mix"),
            (("add", *MILLIS, 1, "-1h30m"), 1 - 5400000),
            (("add", *MILLIS, 1, "1us"), "invalid_argument: whole number of ticks"),
            (("add", *MILLIS, 2**63 - 1, "1ms"), "out_of_range: 64 bits"),
            (("add", *LSN, 1, "1s"), "invalid_argument: not a clock"),
            (("duration", "90 minutes ago"), "-1h30m"),
            (("duration", "1 month"), "invalid_argument: vary in length"),
        ],
    )


def test_the_library_and_the_server_read_types_alike(ask, node):
    cases = []
    with node.connect() as client:
        for number, written in enumerate(TYPES):
            client.call("sql", f"CREATE TIME DOMAIN d{number} (TYPE {written})")
            (row,) = client.call("sql", f"SHOW TIME DOMAINS LIKE 'd{number}'")["rows"]
            text = time_of(client, f"123456789::d{number}")
            cases += [(("print", row[1], name, 123456789), text) for name in (written, row[2])]
    check(ask, cases)


def time_of(client, expression):
    return client.call("sql", f"SELECT {expression}")["rows"][0][2]


def test_a_node_that_lacks_a_zone_leads_and_takes_it_up_later(make_cluster, tmp_path, monkeypatch):
    tokyo = next(filter(Path.exists, (Path(path, "Asia/Tokyo") for path in zoneinfo.TZPATH)))
    home = tmp_path / "zones" / "Home"
    home.parent.mkdir()
    shutil.copy(tokyo, home)
    monkeypatch.setenv("TZDIR", str(home.parent))
    cluster = make_cluster(1).start()
    (node,) = cluster.nodes
    with node.connect() as client:
        client.call("sql", "CREATE TIME DOMAIN d (TYPE DateTime64(0, 'Home'))")
        assert time_of(client, "0::d") == "1970-01-01 09:00:00"

    node.kill()
    home.unlink()
    node.start()
    with cluster.leader().connect() as client:
        assert client.call("next", "d", 1)[1] > 0
        assert time_of(client, "'1970-01-01 09:00+09'::d") == "1970-01-01 00:00:00+00"
        with pytest.raises(RpcError, match="no usable data for that zone"):
            time_of(client, "'1970-01-01 09:00'::d")
        shutil.copy(tokyo, home)
        assert time_of(client, "'1970-01-01 09:00'::d") == "1970-01-01 09:00:00"

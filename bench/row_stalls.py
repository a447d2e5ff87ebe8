"""The row about long statements: how long another client's `ts` waits while each one runs."""

import contextlib
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from connection import Connection
from figures import Goal, Line, Plan, Row, Series
from nodes import CREATE_DOMAIN, Cluster, tideline_cluster
from probe import probing
from processes import HOST, SLACK_S, Failed, output_of, wait_until

GOAL = Goal("at most", 50, every_run=True)
LARGE = "large"  # the time domain of everything but the probe
SCHEMAS = 10
LISTS = 5
LEASE_MS = 60_000
AFTERMATH_S = 0.1  # a node frees what a statement used after it has answered

Work = Callable[[], object]


def listers(name: str, collections: list[str]) -> Iterator[str]:
    listed = ", ".join(collections)
    yield f"CREATE TIMELINE IF NOT EXISTS t_{name} (TIME DOMAIN {LARGE}, COLLECTIONS ({listed}))"
    yield f"CREATE HOLD IF NOT EXISTS h_{name} ON ({listed}) AT EARLIEST NOWAIT"


@dataclass(frozen=True)
class Catalog:
    """Schema s0 is read, s1 loses collections, and the small objects are on s2 and s3."""

    collections: int

    @property
    def schema_size(self) -> int:
        return max(self.collections // SCHEMAS, 2 * LISTS)

    @property
    def list_size(self) -> int:
        return self.schema_size // LISTS

    @property
    def small_objects(self) -> int:
        return self.schema_size // 10

    @property
    def session_holds(self) -> int:
        return 2 * self.schema_size

    def __str__(self) -> str:
        return (
            f"{SCHEMAS} schemas of {self.schema_size:,} collections. A timeline and a hold list"
            f" each collection of one schema, {LISTS} more of both list {self.list_size:,} of"
            f" another, {self.small_objects:,} of both list one, and a session has"
            f" {self.session_holds:,} holds"
        )

    def statements(self) -> Iterator[str]:
        yield f"CREATE TIME DOMAIN IF NOT EXISTS {LARGE} (TYPE TIMESTAMP(3))"
        for schema, number in itertools.product(range(SCHEMAS), range(self.schema_size)):
            name = f"s{schema}.c{number}"
            yield f"CREATE COLLECTION IF NOT EXISTS {name} (TIME DOMAIN {LARGE}, UPPER now())"

    def long_lists(self) -> Iterator[str]:
        yield from listers("all", [f"s1.c{number}" for number in range(self.schema_size)])
        for first in range(0, LISTS * self.list_size, self.list_size):
            yield from listers(f"from{first}", [f"s0.c{first + n}" for n in range(self.list_size)])

    def short_lists(self) -> Iterator[str]:
        for number in range(self.small_objects):
            yield from listers(f"only{number}", [f"s2.c{number}"])

    def acquire(self, session: Connection) -> None:
        names = (f"s3.c{number % self.schema_size}" for number in range(self.session_holds))
        session.call_all(("acquire", [[name], {"wait": False}]) for name in names)


def require_rows(what: str, count: int, least: int) -> None:
    if count < least:
        raise Failed(f"{what} gave {count:,} rows, and not {least:,} or more")


def require_printed(command: list[str], lines: int) -> None:
    """A subscription does not end by itself, so it is stopped once it has printed them."""
    statement = command[-1]
    if "SUBSCRIBE" not in statement:
        require_rows(statement, output_of(command).count("\n"), lines)
        return
    command = ["timeout", str(SLACK_S), "stdbuf", "--output=L", *command]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        count = sum(1 for _ in itertools.islice(client.stdout or (), lines))
        client.terminate()
    require_rows(statement, count, lines)


@dataclass(frozen=True)
class Clients:
    """Each way of running a statement. Each reads at least `rows` rows, and then disconnects."""

    program: Path
    cluster: Cluster

    def call(self, rows: int, method: str, *params: Any) -> None:
        with Connection(self.cluster.leader()) as connection:
            connection.send(method, *params)
            require_rows(f"{method} {params}", connection.count_rows(), rows)

    def rpc(self, statement: str, rows: int) -> None:
        self.call(rows, "sql", statement)

    def streamed(self, statement: str, rows: int) -> None:
        self.call(rows, "sql", statement, {"stream": True})

    def psql(self, statement: str, rows: int) -> None:
        port = self.cluster.pg_ports[self.cluster.members.index(self.cluster.leader())]
        command = ["psql", "-XAtq", "-h", HOST, "-p", str(port)]
        if statement.startswith("SUBSCRIBE"):
            statement = f"COPY ({statement}) TO STDOUT"
        require_printed([*command, "tideline", "-c", statement], rows)

    def shell(self, statement: str, rows: int) -> None:
        command = [str(self.program), "sql", "--connect", self.cluster.addresses]
        require_printed([*command, "--format", "csv", "-c", statement], rows and 1 + rows)

    def each(self, statement: str, rows: int = 0) -> dict[str, Work]:
        """A `{}` in the statement is a number of each client's own."""
        ways = self.rpc, self.streamed, self.psql, self.shell
        return {way.__name__: partial(way, statement.format(n), rows) for n, way in enumerate(ways)}

    def back_up(self) -> None:
        with tempfile.TemporaryDirectory(prefix="tideline-backup-") as folder:
            file = str(Path(folder, "backup"))
            output_of([str(self.program), "backup", "--connect", self.cluster.addresses, file])


def end_session(cluster: Cluster, catalog: Catalog, session: Connection) -> None:
    """Its holds are released after the reply, from the oldest to the newest."""
    statement = f"EXPLAIN COMPACTION FOR s3.c{catalog.schema_size - 1}"

    def bounds() -> int:
        return len(cluster.call("sql", statement)["rows"])

    require_rows(statement, bounds(), 2)
    session.call("bye")
    wait_until(lambda: bounds() == 1, cluster.nodes, "the release of the session's holds")


class Leased:
    """A session with a lease and as many holds as the catalog's, between two connections."""

    def __init__(self, cluster: Cluster, catalog: Catalog) -> None:
        self.cluster = cluster
        self.attempts = itertools.count(1)
        with Connection(cluster.leader()) as connection:
            self.session = connection.call("hello", {"lease_ms": LEASE_MS})["session"]
            catalog.acquire(connection)
            self.state = connection.state
        require_rows("the state to resume", len(self.state), catalog.session_holds)

    def resume(self, abandon_holds: bool) -> None:
        resume = {"session": self.session, "attempt": next(self.attempts), "state": self.state}
        resume["abandon_holds"] = abandon_holds
        with Connection(self.cluster.leader()) as connection:
            connection.call("hello", {"lease_ms": LEASE_MS, "resume": resume})
            if abandon_holds:
                connection.call("bye")


def in_turn(works: list[Work]) -> None:
    for work in works:
        work()


def cases(clients: Clients, catalog: Catalog, session: Connection) -> dict[str, dict[str, Work]]:
    """In the order in which they must run."""
    each, size = clients.each, catalog.schema_size

    def method(name: str, rows: int, *options: Any) -> dict[str, Work]:
        return {name: partial(clients.call, rows, name, ["s0.*"], *options)}

    def together(*statements: str) -> dict[str, Work]:
        works = [each(statement) for statement in statements]
        return {way: partial(in_turn, [work[way] for work in works]) for way in works[0]}

    leased = Leased(clients.cluster, catalog)
    return {
        "a resume": {
            "hello": partial(leased.resume, False),
            "abandon_holds": partial(leased.resume, True),
        },
        "`SHOW COLLECTIONS`": each("SHOW COLLECTIONS", SCHEMAS * size),
        "`SHOW TIMELINES`": each("SHOW TIMELINES", catalog.small_objects),
        "`SHOW HOLDS`": each("SHOW HOLDS", catalog.session_holds),
        "the other `SHOW`s": together(
            *(f"SHOW {what}" for what in ("TIME DOMAINS", "SESSIONS", "WRITES", "ROLES", "MEMBERS"))
        ),
        "`EXPLAIN COMPACTION`": each("EXPLAIN COMPACTION FOR s0.*", 2 * size),
        "`EXPLAIN TIMESTAMP`": each("EXPLAIN TIMESTAMP FOR SELECT ts() FROM s0.*", 2 * size),
        "`frontiers`": method("frontiers", size),
        "a watch's first report": each("SUBSCRIBE TO s0.*", size) | method("watch", size),
        "a read of `s.*`": each("SELECT ts() FROM s0.* NOWAIT", 1),
        "a hold on `s.*`": each("CREATE HOLD whole{} ON (s0.*) AT EARLIEST NOWAIT", 1)
        | method("acquire", 1, {"wait": False}),
        "`BACKUP`": each("BACKUP", 1) | {"backup": clients.back_up},
        "`DROP COLLECTION`": each("DROP COLLECTION s1.c{} CASCADE"),
        "a session's end": {"bye": partial(end_session, clients.cluster, catalog, session)},
        "`DROP TIME DOMAIN`": {
            "shell": partial(clients.shell, f"DROP TIME DOMAIN {LARGE} CASCADE", 0)
        },
    }


def probed(cluster: Cluster, gap_ms: Callable[[], float], work: Work) -> tuple[float, float]:
    """The probe's longest wait in ms, and the seconds that the work took on every node."""
    gap_ms()
    started = time.monotonic()
    work()
    cluster.settle()
    time.sleep(AFTERMATH_S)
    return gap_ms(), time.monotonic() - started - AFTERMATH_S


def measure(plan: Plan) -> Row:
    catalog = Catalog(plan.collections)
    lines, details = [], {}
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(tideline_cluster(plan.program, pg=True))
        first_term = cluster.term()
        cluster.call("sql", CREATE_DOMAIN)
        cluster.populate(catalog.statements())
        for statement in catalog.long_lists():
            cluster.populate([statement])
        cluster.populate(catalog.short_lists())
        session = stack.enter_context(Connection(cluster.leader()))
        catalog.acquire(session)
        statements = cases(Clients(plan.program, cluster), catalog, session)
        cluster.settle()
        gap_ms = stack.enter_context(probing(cluster.members))
        for name, works in statements.items():
            print(f"  {name}", file=sys.stderr)
            waits_ms, times_s = zip(*(probed(cluster, gap_ms, work) for work in works.values()))
            floor_ms, _ = probed(cluster, gap_ms, partial(time.sleep, max(times_s)))
            runs = list(zip(works, waits_ms, times_s))
            details[name] = {way: {"wait_ms": ms, "took_s": s} for way, ms, s in runs}
            said = "; ".join(f"{way}: {ms:.1f} ms in {s:.2f} s" for way, ms, s in runs)
            print(f"    {said}; no statement: {floor_ms:.1f} ms", file=sys.stderr)
            floor = Series("no statement", "ms", [floor_ms])
            lines.append(Line(Series(name, "ms", list(waits_ms)), goal=GOAL, floor=floor))
        elections = cluster.term() - first_term
    lines.append(Line(Series("elections", "", [elections]), goal=Goal("at most", 0)))
    return Row(
        lines,
        f"{catalog}. A figure is the longest gap between the replies to a loop of `ts` in another"
        " domain while the statement runs, on one schema where it names any. The spread is over the"
        " clients: the RPC port with and without `stream`, psql, `tideline sql`, and the"
        " statement's own method or command. The domain is dropped once, with all that is in it."
        " Beside each is the same probe with no statement, for as long as the slowest client took."
        " Elections include those while the catalog was made.",
        {"clients": details},
    )

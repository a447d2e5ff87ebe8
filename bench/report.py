"""The table as Markdown, and as JSON."""

import dataclasses
import json
import math
import os
import re
import statistics
from pathlib import Path

from figures import Line, Plan, Row

FORMAT_VERSION = 1


def number(value: float) -> str:
    """To three significant digits."""
    value = float(f"{value:.3g}")
    if value >= 1e6:
        return f"{number(value / 1e6)}M"
    return f"{value:,.{max(2 - math.floor(math.log10(abs(value))), 0) if value else 0}f}"


def spread(values: list[float], unit: str = "") -> str:
    if not unit and len(values) == 1 and isinstance(values[0], int):
        return str(values[0])
    median = f"{number(statistics.median(values))} {unit}".strip()
    return f"{median} ({number(min(values))}–{number(max(values))})" if values[1:] else median


def goal_text(line: Line) -> str:
    if line.goal is None:
        return ""
    sign = "≥" if line.goal.side == "at least" else "≤"
    unit = "×" if line.beside else f" {line.series.unit}".rstrip()
    return f"{sign} {line.goal.bound:g}{unit}{', always' if line.goal.every_run else ''}"


def cells(line: Line) -> list[str]:
    series, beside = line.series, line.beside or line.floor
    return [
        series.name,
        spread(series.values, series.unit),
        f"{beside.name}: {spread(beside.values)}" if beside else "",
        spread(line.scores) if line.beside else "",
        goal_text(line),
        {None: "", True: "met", False: "**missed**"}[line.met],
    ]


def machine() -> str:
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{len(os.sched_getaffinity(0))} CPUs ({models[0] if models else os.uname().machine})"


def settings() -> str:
    """The nodes inherit the environment, so a table must not pass for one of the defaults."""
    names = sorted(name for name in os.environ if name.startswith("TIDELINE_"))
    return f"The environment sets {', '.join(names)}." if names else "Tideline has its defaults."


def markdown(plan: Plan, rows: dict[str, Row], failures: dict[str, str]) -> str:
    table = [["Row", "Figure", "Median (lowest–highest)", "Beside", "Ratio", "Goal", "Verdict"]]
    table.append(["---"] * len(table[0]))
    for name, row in rows.items():
        table += [["" if n else name, *cells(line)] for n, line in enumerate(row.lines)]
    table += [[name, "", "", "", "", "", "**FAILED**"] for name in failures]
    return "\n".join(
        [
            *(f"| {' | '.join(texts)} |" for texts in table),
            "",
            f"Servers and clients share {machine()}, over loopback. Unless said, there are three"
            f" nodes, a `TIMESTAMP(9)` domain, and {plan.runs} runs of {plan.seconds} s that take"
            " turns with the peer's. A ratio is taken run by run. A goal is for the median, or with"
            ' "always" for the worst. `tideline bench` makes the load, given as its operation and'
            " connections × calls under way on each. `redis-load` is the same loop with Redis's"
            " protocol, and Redis persists nothing. " + settings(),
            "",
            *(f"- **{name}**: {row.method}" for name, row in rows.items()),
        ]
    )


def as_json(plan: Plan, rows: dict[str, Row], failures: dict[str, str]) -> str:
    def described(row: Row) -> dict[str, object]:
        lines = [{**dataclasses.asdict(x), "score": x.score, "met": x.met} for x in row.lines]
        return {"lines": lines, "method": row.method, **row.raw}

    document = {
        "version": FORMAT_VERSION,
        "machine": machine(),
        "plan": dataclasses.asdict(plan),
        "rows": {name: described(row) for name, row in rows.items()},
        "failures": failures,
    }
    return json.dumps(document, indent=1, default=str) + "\n"

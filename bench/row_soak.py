"""A long run at full load: elections, and the growth of memory and disk."""

import re
import sys
import time
from pathlib import Path

from driver import Load, meanwhile, require_none_lost
from figures import Goal, Line, Plan, Row, Series
from nodes import tideline_cluster
from processes import Server
from row_rates import ADVANCE, HOLDS, PIPELINED, create_held

MIX = [PIPELINED, Load("count", 16, 1), HOLDS, ADVANCE]
SAMPLES_PER_QUARTER = 30
FLAT = 1.1
HISTORY = "history"  # its folder in the data directory
MIB = 1 << 20


def disk_mib(folder: Path) -> float:
    """Of its own files. What is in its folders is empty, and is renamed all the time."""
    return sum(path.stat().st_blocks for path in [folder, *folder.iterdir()]) * 512 / MIB


def usage_mib(node: Server, folder: Path) -> dict[str, float]:
    maps = Path(f"/proc/{node.process.pid}/smaps").read_text()
    history = folder.resolve() / HISTORY
    mapping = rf"{re.escape(str(history))}/.*?^Rss: +(\d+)"
    history_memory = sum(map(int, re.findall(mapping, maps, re.MULTILINE | re.DOTALL))) / 1024
    history_disk = disk_mib(history)
    return {
        "memory": node.resident_mib() - history_memory,
        "disk": disk_mib(folder) - history_disk,
        "history's memory": history_memory,
        "history's disk": history_disk,
    }


def measure(plan: Plan) -> Row:
    count = 4 * min(SAMPLES_PER_QUARTER, plan.soak_seconds)
    samples: list[list[dict[str, float]]] = []
    with tideline_cluster(plan.program) as cluster:
        create_held(cluster)
        first_term = cluster.term()
        with meanwhile(plan.program, cluster.addresses, *MIX) as results:
            for number in range(1, count + 1):
                time.sleep(plan.soak_seconds / count)
                samples.append(list(map(usage_mib, cluster.nodes, cluster.folders)))
                if number % (count // 4) == 0:
                    print(f"  {100 * number // count}%, term {cluster.term()}", file=sys.stderr)
        last_term = cluster.term()
    if last_term == first_term:
        require_none_lost(*results)

    def peaks(name: str, key: str, quarter: int) -> Series:
        span = samples[(quarter - 1) * count // 4 : quarter * count // 4]
        return Series(name, "MiB", [max(usage[key] for usage in node) for node in zip(*span)])

    lines = [Line(Series("elections", "", [last_term - first_term]), goal=Goal("at most", 0))]
    for key in "memory", "disk":
        late, early = peaks(f"{key}, last quarter", key, 4), peaks("second quarter", key, 2)
        lines.append(Line(late, early, Goal("at most", FLAT, every_run=True)))
    for key in "history's memory", "history's disk":
        lines.append(Line(peaks(f"{key}, second quarter", key, 2)))
        lines.append(Line(peaks(f"{key}, last quarter", key, 4)))
    mix = ", ".join(f"{load} ({got['rate']:,.0f} a second)" for load, got in zip(MIX, results))
    return Row(
        lines,
        f"{plan.soak_seconds} s of these at once: {mix}. The term went from {first_term} to"
        f" {last_term}, and {sum(result['lost'] for result in results):.0f} calls were lost."
        f" Resident memory and the data directory are sampled {count} times. A figure is a node's"
        " peak in that quarter, and the spread is over the nodes. The history's folder, which grows"
        " until its own limits, is counted apart, and so are its mapped pages.",
        {"samples_mib": samples, "loads": results},
    )

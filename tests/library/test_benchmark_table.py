"""bench/table.py: a tiny run of each row, judged by its shape and never by its speed."""

import json
import os
import statistics
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

TABLE = Path(__file__).resolve().parents[2] / "bench" / "table.py"
PATIENCE_S = 300
TINY = "--runs 1 --seconds 1 --kills 1 --soak-seconds 1 --collections 1000 --postgres-clients 2"
TINY += " --clients 20"
# A busy machine must not depose a leader, and a snapshot must come soon.
SETTINGS = {"TIDELINE_ELECTION_TIMEOUT_MS": "1000", "TIDELINE_SNAPSHOT_ENTRIES": "64"}
GOALS = {
    "pipelined": [2.5, None, 2],
    "merged": [5],
    "clients": [0.5, 0.5, 0.5, 0.02],
    "unpipelined": [0.8, None],
    "roundtrip": [1.2, 3],
    "zones": [1.15, None, None, 1.2],
    "offload": [0.2],
    "holds": [0.25],
    "logged": [5, None],
    "tracked": [3, None],
    "advance": [0.5],
    "postgres": [None],
    "failover": [0.5, None, None],
    "transfer": [20, None],
    "strict": [50, 500],
    "writers": [60, 60],
    "soak": [0, 1.1, 1.1, None, None, None, None],
    "idle": [None],
    "million": [None, 400, None, 400, 0, 50, 50, 5],
    "stalls": [*[50] * 15, 0],
    "isolation": [3, 3, 2, None],
}


def table(binary, *flags, **settings):
    command = ["/usr/bin/python3", TABLE, "--program", binary, *TINY.split(), *flags]
    environment = {**os.environ, **SETTINGS, **settings}
    return subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE_S, env=environment
    )


def verdicts(markdown):
    return [line.split("|")[-2].strip(" *") for line in markdown.splitlines() if "| " in line][2:]


def expected_verdict(line):
    if line["goal"] is None:
        return ""
    scores = line["series"]["values"]
    if line["beside"]:
        scores = [ours / theirs for ours, theirs in zip(scores, line["beside"]["values"])]
    sign = {"at least": 1, "at most": -1}[line["goal"]["side"]]
    margins = [sign * (score - line["goal"]["bound"]) for score in scores]
    judge = min if line["goal"]["every_run"] else statistics.median
    return "met" if judge(margins) >= 0 else "missed"


@pytest.mark.parametrize("name", GOALS)
def test_a_row(binary, tmp_path, name):
    done = table(binary, "--rows", name, "--json", tmp_path / "figures.json")
    assert done.returncode == 0, done.stderr
    lines = json.loads((tmp_path / "figures.json").read_text())["rows"][name]["lines"]
    assert [line["goal"] and line["goal"]["bound"] for line in lines] == GOALS[name]
    assert verdicts(done.stdout) == [expected_verdict(line) for line in lines]
    # Only these can be nothing: a count, and a difference between two small sizes.
    sizes = [x["series"] for x in lines if x["series"]["unit"] not in ("", "bytes each")]
    assert all(min(series["values"]) > 0 for series in sizes)
    assert f"- **{name}**: " in done.stdout and "TIDELINE_SNAPSHOT_ENTRIES" in done.stdout


def test_a_refused_call_fails_its_row_and_the_rest_is_still_drawn(binary, tmp_path):
    flags = ["--rows", "advance,merged", "--plot", tmp_path / "plot.svg"]
    done = table(binary, *flags, TIDELINE_MAX_COLLECTIONS_PER_CALL="900")
    assert done.returncode == 1
    assert "--max-collections-per-call" in done.stderr and "Failed: advance\n" in done.stderr
    assert verdicts(done.stdout) in (["met", "FAILED"], ["missed", "FAILED"])
    assert "merged next" in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()


def test_a_baseline_adds_a_row_with_a_ratio_for_each_load(binary, tmp_path):
    done = table(binary, "--rows", "idle", "--baseline", binary, "--json", tmp_path / "all.json")
    assert done.returncode == 0, done.stderr
    lines = json.loads((tmp_path / "all.json").read_text())["rows"]["baseline"]["lines"]
    assert len(lines) == 6 and all(line["score"] > 0 for line in lines)


def test_wrong_usage_exits_2(binary, tmp_path):
    for flags, cause in [
        (["--rows", "idle,nothing"], f"'nothing' is not one of {', '.join(GOALS)}\n"),
        (["--runs", "0"], "at least 1"),
        (["--json", tmp_path / "missing" / "figures.json"], "a folder that exists"),
    ]:
        done = table(binary, *flags)
        assert done.returncode == 2
        assert cause in done.stderr

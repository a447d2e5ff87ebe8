"""Draws how far each figure is from its goal, as SVG."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from figures import Goal, Line, Row
from report import goal_text, number

COLOURS = {True: "#2166ac", False: "#d6604d"}
REACH = 16
TICKS = {1 / 16: "1/16", 1 / 4: "1/4", 1 / 2: "1/2", 1: "goal", 2: "2×", 4: "4×", 16: "16×"}
STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "tideline"}


def margin(score: float, goal: Goal) -> float:
    """How many times better than the goal, within the plot's reach."""
    over, under = (score, goal.bound) if goal.side == "at least" else (goal.bound, score)
    if over == under:
        return 1
    return min(max(over / under, 1 / REACH), REACH) if under > 0 else REACH


def label(name: str, row: Row, line: Line) -> str:
    text = line.series.name.replace("`", "")
    return f"{name}: {text}" if sum(other.goal is not None for other in row.lines) > 1 else text


def caption(line: Line) -> str:
    score = str(line.score) if isinstance(line.score, int) else number(line.score)
    return f"{score}{'×' if line.beside else ''}  (goal {goal_text(line)})"


def draw(rows: dict[str, Row], path: Path) -> None:
    judged = [(name, x, x.goal) for name, row in rows.items() for x in row.lines if x.goal]
    matplotlib.rcParams.update(STYLE)
    figure = Figure(figsize=(10, 1.1 + 0.28 * len(judged)), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.15, h_pad=0.1)
    axes = figure.subplots()
    beside_axes = axes.get_yaxis_transform()
    for y, (_, line, goal) in enumerate(judged):
        colour = COLOURS[bool(line.met)]
        margins = [margin(score, goal) for score in line.scores]
        axes.hlines(y, min(margins), max(margins), colour, linewidth=5, alpha=0.3)
        axes.plot(margin(line.score, goal), y, "o" if line.met else "X", c=colour, clip_on=False)
        axes.text(1.03, y, caption(line), c=colour, va="center", transform=beside_axes)
    axes.axvline(1, color="#444444", linewidth=1, zorder=1)
    axes.set_xscale("log")
    axes.set_xlim(1 / REACH, REACH)
    axes.set_xticks(list(TICKS), list(TICKS.values()))
    axes.set_xlabel("← missed · met →\nA band runs from the worst run to the best.")
    axes.set_ylim(max(len(judged), 1) - 0.5, -0.5)
    labels = [label(name, rows[name], line) for name, line, _ in judged]
    axes.set_yticks(range(len(judged)), labels)
    axes.tick_params(which="both", length=0, pad=8)
    axes.grid(color="#e8e8e8")
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
    figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})

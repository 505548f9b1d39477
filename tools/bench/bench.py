"""Measures Spillway beside its peers, and prints the medians as a Markdown table.
It also draws them, in performance.svg in the build folder.

Usage: bench.py FOLDER_OF_THE_PROGRAMS [PART...]
"""
import statistics
import sys

import database
import footprint
import latency
import operating
import throughput
from chart import chart
from rig import BIN, Figure

# Each part, and how many times it runs.
PARTS = [
    (throughput.children, 3),
    (throughput.streams, 3),
    (throughput.python, 3),
    (throughput.serve, 3),
    (throughput.singly, 3),
    (throughput.features, 3),
    (throughput.sizes, 1),
    (throughput.limits, 1),
    (latency.waking, 3),
    (latency.pull, 1),
    (footprint.backlog, 3),
    (footprint.routes, 1),
    (footprint.retrying, 1),
    (footprint.retention, 1),
    (footprint.job, 1),
    (operating.inspection, 1),
    (operating.watching, 1),
    (operating.http, 3),
    (database.postgresql, 3),
    (database.nodes, 1),
]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def row(runs: tuple[Figure, ...]) -> str:
    figure = runs[0]
    ours = statistics.median(run.ours for run in runs)
    judged, beside, ratio, unit = ours, "", "", f" {figure.unit}"
    if figure.peer:
        judged = statistics.median(run.ours / run.theirs for run in runs)
        beside = f"{figure.peer}: {number(statistics.median(run.theirs for run in runs))}"
        ratio, unit = f"{judged:.3g}×", "×"
    target = f"≤ {figure.at_most:g}{unit}" if figure.at_most else f"≥ {figure.at_least:g}{unit}"
    met = judged <= figure.at_most if figure.at_most else judged >= figure.at_least
    cells = [
        figure.name,
        f"{number(ours)} {figure.unit}",
        beside,
        ratio,
        target + ("" if met else ", **missed**") if figure.at_most or figure.at_least else "",
    ]
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    names = [part.__name__ for part, _ in PARTS]
    if set(sys.argv[2:]) - set(names):
        sys.exit("the parts are: " + " ".join(names))
    print("| Work | Spillway | Beside | Ratio | Target |\n|---|---|---|---|---|")
    bars = []
    for part, times in PARTS:
        if part.__name__ in (sys.argv[2:] or names):
            for runs in zip(*(list(part()) for _ in range(times))):
                print(row(runs), flush=True)
                if runs[0].is_headline:
                    ratio = statistics.median(run.ours / run.theirs for run in runs)
                    bars.append((f"{runs[0].name}, beside {runs[0].peer}".replace("`", ""), ratio))
    (BIN.parent / "performance.svg").write_text(chart(bars))


if __name__ == "__main__":
    main()

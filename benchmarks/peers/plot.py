"""Each ratio to a peer, as a bar: python -m peers.plot RESULTS.json OUT.svg LOG_NAME..."""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from peers.report import ROWS, Found, figure

COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"]


def draw(results: dict[str, Found], out: Path) -> None:
    rows = [row for row in ROWS if row.times and any(map(row.ratio, results.values()))]
    if not rows:
        return
    plt.rcParams |= {"font.size": 9, "svg.hashsalt": "stormrec"}
    page, axes = plt.subplots(figsize=(8, 1.2 + 0.5 * len(rows)), layout="constrained")
    height = 0.7 / len(results)
    for number, (log, found) in enumerate(results.items()):
        offset = (number + 0.5) * height - 0.35
        ratios = {y + offset: ratio for y, row in enumerate(rows) if (ratio := row.ratio(found))}
        widths, colour = [ratio - 1 for ratio in ratios.values()], COLOURS[number % len(COLOURS)]
        bars = axes.barh(list(ratios), widths, 0.9 * height, left=1, color=colour, label=log)
        axes.bar_label(bars, [f"{figure(ratio)}x" for ratio in ratios.values()], padding=3, size=8)
    targets, places = [row.times for row in rows], range(len(rows))
    axes.scatter(targets, [y - 0.44 for y in places], c="black", marker="v", label="target")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_yticks(places, [f"{r.title.replace('`', '')}\nbeside {r.peer_name}" for r in rows])
    axes.set(
        xscale="log", xlabel="stormrec's speed over the peer's; left of 1x, the peer is faster"
    )
    shown = [row.ratio(found) or 1 for row in rows for found in results.values()] + targets
    axes.set(xlim=(min(1, *shown) / 3, max(shown) * 3), ylim=(len(rows) - 0.5, -0.6))
    axes.xaxis.set_major_formatter(lambda value, _: f"{figure(value)}x")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    page.legend(loc="outside upper right", ncols=len(results) + 1, frameon=False)
    page.savefig(out, dpi=150, metadata={"Date": None})


if __name__ == "__main__":
    file, out, *logs = sys.argv[1:]
    everything = json.loads(Path(file).read_text())
    draw({log: everything[log] for log in logs}, Path(out))

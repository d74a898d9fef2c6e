"""The comparisons and their targets, and a run's figures as Markdown."""

from dataclasses import dataclass

from peers.method import Figures

Found = dict[str, Figures]
"""One log's figures, by "section/side"."""

NAMES = {"recipe": "the usual recipe", "pathway": "Pathway"}


@dataclass(frozen=True)
class Row:
    title: str
    section: str
    figure: str
    peer: str | None = None
    peer_figure: str | None = None
    """Where it has another name than ours."""
    times: float | None = None
    """The target, as a multiple of the peer's speed."""
    bound: float | None = None
    """The target, as the least rate or the most of anything else."""

    @property
    def peer_name(self) -> str:
        return NAMES.get(self.peer, self.peer or "")

    def ours(self, found: Found) -> float | None:
        return found.get(f"{self.section}/stormrec", {}).get(self.figure)

    def theirs(self, found: Found) -> float | None:
        return found.get(f"{self.section}/{self.peer}", {}).get(self.peer_figure or self.figure)

    def ratio(self, found: Found) -> float | None:
        """Above 1, stormrec is the faster."""
        ours, theirs = self.ours(found), self.theirs(found)
        if ours is None or theirs is None:
            return None
        return ours / theirs if self.figure == "rate" else theirs / ours

    def target(self) -> str:
        times = [f"{self.times:g}x"] if self.times else []
        word = "at least" if self.figure == "rate" else "under"
        return ", ".join(times + ([f"{word} {self.show(self.bound)}"] if self.bound else []))

    def met(self, found: Found) -> str:
        ours, ratio = self.ours(found), self.ratio(found)
        if not self.target() or ours is None or (self.times and ratio is None):
            return ""
        beats = not self.times or ratio >= self.times
        holds = not self.bound or (ours >= self.bound) == (self.figure == "rate")
        return "yes" if beats and holds else "**no**"

    def show(self, value: float | None) -> str:
        if value is None:
            return ""
        if self.figure == "rate":
            return f"{value:,.0f} events/s"
        return f"{value:.2f} cores" if self.figure == "idle" else duration(value)


ROWS = [
    Row("Kafka to Redis on Storm", "storm", "rate", "recipe", times=300, bound=100_000),
    Row("Sent until readable at 2,000 events/s, p99", "storm", "p99", bound=0.05),
    Row("An idle topology", "storm", "idle", bound=0.15),
    Row("Durable ingest in batches of 5,000", "batches", "rate", "pathway", times=8),
    Row("Durable ingest in batches of 5,000", "batches", "rate", "rtrec", times=40),
    Row("Durable ingest of a whole file", "file", "rate", bound=400_000),
    Row("One event in, one list out", "turn", "seconds", "rtrec", times=10, bound=300e-6),
    Row("`recommend`", "reads", "recommend", "implicit", times=1),
    Row("`recommend`, the peer on integers", "reads", "recommend", "implicit", "bare recommend"),
    Row("`similar`", "reads", "similar", "implicit", times=2),
    Row("`similar`, the peer on integers", "reads", "similar", "implicit", "bare similar"),
    Row("Textbook `rebuild` of a store", "rebuild", "store", "implicit", "seconds", times=1),
    Row("Textbook model in memory", "rebuild", "memory", "implicit", "seconds", times=1),
    Row("`stormrec --help`", "start", "help", bound=0.3),
    Row("`stormrec recommend` on a small store", "start", "recommend", bound=1.5),
    Row("The first run", "start", "first", bound=40),
]


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds * 1e9)} ns"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown(results: dict[str, Found]) -> str:
    lines = []
    for log, found in results.items():
        lines += [
            f"### {log}",
            "",
            "| Work | stormrec | Peer | The peer's | Ratio | Target | Met |",
        ]
        lines += ["|---|--:|---|--:|--:|---|---|"]
        for row in ROWS:
            ours, theirs, ratio = row.ours(found), row.theirs(found), row.ratio(found)
            if ours is not None or theirs is not None:
                cells = [row.title, row.show(ours), row.peer_name, row.show(theirs)]
                cells += [f"{figure(ratio)}x" if ratio else "", row.target(), row.met(found)]
                lines.append(f"| {' | '.join(cells)} |")
        lines += ["", *(f"- {job}: {figures['method']}." for job, figures in found.items()), ""]
    for fact in ("machine", "versions"):
        values = {figures[fact] for found in results.values() for figures in found.values()}
        lines.append(f"{fact.title()}: {'; '.join(sorted(values))}.")
    return "\n".join(lines)

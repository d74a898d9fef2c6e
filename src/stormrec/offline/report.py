"""An evaluation as a table, a verdict, and one HTML file that loads nothing and runs nothing."""

from collections.abc import Iterator
from dataclasses import astuple
from html import escape
from importlib.resources import files
from string import Template

from stormrec.offline.evaluation import HOURLY, NIGHTLY, Evaluation

_COLOURS = 6  # in report.html


def table_of(evaluation: Evaluation) -> list[list[str]]:
    """With a header row."""
    rows = [
        ["", f"hit rate@{evaluation.n}", "MRR", "NDCG", "coverage", "hit rate, against the first"]
    ]
    for label, outcome in evaluation.outcomes.items():
        measures = outcome.hit_rate, outcome.mrr, outcome.ndcg, outcome.coverage
        against = f"{outcome.difference:+}" if len(rows) > 1 else ""
        rows.append([label, *map(format, measures), against])
    return rows


def verdict_of(evaluation: Evaluation) -> str:
    """What real time is worth, claiming no more than the errors allow; then any notes."""
    clauses = []
    for label, phrase in ((HOURLY, "hourly"), (NIGHTLY, "nightly")):
        value, error = astuple(evaluation.outcomes[label].difference)
        if abs(value) <= 2 * error:
            clauses.append(f"refreshing {phrase} makes no measurable difference")
        else:
            more = f"{abs(value) * 1000:.0f} {'more' if value > 0 else 'fewer'}"
            clauses.append(f"refreshing {phrase} finds the next item in {more} lists of 1,000")
    verdict = f"Against learning from every event, {clauses[0]}, and {clauses[1]}."
    return " ".join([verdict, *evaluation.notes])


def html_of(evaluation: Evaluation, title: str) -> str:
    header, *rows = table_of(evaluation)
    table = [_row("th", header), *(_row("td", row) for row in rows)]
    top = max(o.hit_rate.value + o.hit_rate.error for o in evaluation.outcomes.values()) or 1
    return Template(files(__package__).joinpath("report.html").read_text("utf-8")).substitute(
        title=escape(title),
        verdict=escape(verdict_of(evaluation)),
        events=f"{evaluation.events:,}",
        probes=f"{evaluation.probes:,}",
        n=evaluation.n,
        table="\n".join(table),
        bars_height=36 * len(rows),
        bars="\n".join(_bars(evaluation, top)),
        curves="\n".join(_curves(evaluation, top)),
    )


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _bars(evaluation: Evaluation, top: float) -> Iterator[str]:
    for index, (label, outcome) in enumerate(evaluation.outcomes.items()):
        y, (width, error) = 36 * index + 18, (460 * x / top for x in astuple(outcome.hit_rate))
        yield (
            f'<text x="190" y="{y}" class="end">{escape(label)}</text>'
            f'<path class="bar c{index % _COLOURS}" d="M200 {y}h{width:.1f}"/>'
            f'<path class="error" d="M{200 + width - error:.1f} {y}h{2 * error:.1f}"/>'
            f'<text x="{208 + width + error:.1f}" y="{y}">{outcome.hit_rate.value:.3f}</text>'
        )


def _curves(evaluation: Evaluation, top: float) -> Iterator[str]:
    xs = [60 + 640 * step / max(evaluation.n - 1, 1) for step in range(evaluation.n)]
    for step in range(5):
        y = 260 - 60 * step
        yield (
            f'<path class="grid" d="M60 {y}H700"/>'
            f'<text x="50" y="{y}" class="end">{top * step / 4:.3f}</text>'
        )
    for step in range(0, evaluation.n, -(-evaluation.n // 20)):
        yield f'<text x="{xs[step]:.1f}" y="280" class="middle">{step + 1}</text>'
    for index, outcome in enumerate(evaluation.outcomes.values()):
        rates = zip(xs, outcome.hit_rates, strict=True)
        points = " ".join(f"{x:.1f},{260 - 240 * rate / top:.1f}" for x, rate in rates)
        yield f'<polyline class="curve c{index % _COLOURS}" points="{points}"/>'

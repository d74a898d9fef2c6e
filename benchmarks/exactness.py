"""How far stormrec is from plain batch calculations on a real log. Exits with 1 beyond 1e-6.

    python benchmarks/exactness.py LOG.parquet [--storm]

It checks the textbook preset against SciPy, with the log cut in three ways; and counters of the
shuffled log, and a ratio of two, against their closed form in Polars. Where the value of an
impression is 1 if it was clicked, that ratio is the click rate.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from rig import Deployment, fresh_stack
from scipy import sparse

from stormrec import Recommender
from stormrec.settings import Settings
from stormrec.settings.fields import seconds

NEIGHBOURS, USERS = 50, 300
HALF_LIVES = ["1s", "1h", "7d", "10y", "inf"]
COUNTERS = {
    "counters": {
        "seen": {"by": ["item"], "half_lives": HALF_LIVES},
        "summed": {"by": ["item"], "sum": "value", "half_lives": HALF_LIVES},
        "own": {"by": ["user", "action"], "sum": "value", "half_lives": HALF_LIVES},
    },
    "ratios": {"rate": {"of": "summed", "per": "seen"}},
}


def cut(log: pl.DataFrame, parts: int) -> list[pl.DataFrame]:
    ends = np.sort(np.random.default_rng(0).integers(log.height, size=parts - 1)).tolist()
    return [log[start:stop] for start, stop in zip([0, *ends], [*ends, log.height], strict=True)]


class Textbook:
    def __init__(self, log: pl.DataFrame) -> None:
        weight = pl.col("action").replace_strict(Settings().actions, default=1.0)
        cells = log.group_by("user", "item").agg(weight.max().alias("weight"))
        self.seen, cells = cells, cells.filter(pl.col("weight") > 0)
        self.users, rows = np.unique(cells["user"], return_inverse=True)
        self.items, columns = np.unique(cells["item"], return_inverse=True)
        self.weights = sparse.csr_array((cells["weight"].to_numpy(), (rows, columns)))
        met = self.weights.sign()
        scale = sparse.diags_array(met.sum(axis=0) ** -0.5)
        self.cosines = sparse.csr_array(scale @ (met.T @ met) @ scale)
        self.cosines.setdiag(0)
        self.cosines.eliminate_zeros()

    def errors(self, recommender: Recommender) -> tuple[float, float]:
        """The largest in a similarity, and in a score. Ties may go either way."""
        index = {item: at for at, item in enumerate(self.items.tolist())}
        nearest, worst = sparse.lil_array(self.cosines.shape), 0.0
        for item, at in index.items():
            row, found = self.cosines[[at]].toarray()[0], recommender.similar(item, NEIGHBOURS)
            others, scores = [index[r.item] for r in found], np.array([r.score for r in found])
            for expected in (np.sort(row[row > 0])[::-1][:NEIGHBOURS], row[others]):
                worst = max(worst, np.abs(scores - expected).max(initial=0))
            nearest[at, others] = row[others]
        nearest, worst_score = nearest.tocsr(), 0.0
        for at in np.random.default_rng(0).choice(len(self.users), USERS, replace=False):
            own, user = self.weights[[at]].toarray()[0], self.users[at]
            scores = nearest @ own / nearest.sum(axis=1).clip(1e-300)
            seen = set(self.seen.filter(user=user)["item"])
            candidates = set(self.items[((own > 0) @ nearest).nonzero()[0]].tolist()) - seen
            found = dict(recommender.recommend(user, 100_000))
            assert found.keys() == candidates, user
            worst_score = max([worst_score, *(abs(s - scores[index[i]]) for i, s in found.items())])
        return worst, worst_score


def textbook_errors(log: pl.DataFrame) -> Iterator[tuple[str, float]]:
    expected = Textbook(log)
    for parts in (1, 30, 3000):
        recommender = Recommender(config={"preset": "textbook"})
        for part in cut(log, parts):
            recommender.ingest(part)
        similarity, score = expected.errors(recommender)
        yield f"textbook in {parts:,} calls, every item's neighbours", similarity
        yield f"textbook in {parts:,} calls, all scores of {USERS} users", score


def counter_errors(log: pl.DataFrame, recommender: Recommender) -> Iterator[tuple[str, float]]:
    at, one, value = log["timestamp"].max(), pl.lit(1.0), pl.col("value").fill_null(1)

    def total(amount: pl.Expr, life: str) -> pl.Expr:
        return (amount * 2.0 ** ((pl.col("timestamp") - at) / seconds(life))).sum()

    forms = {
        "seen": (["item"], lambda life: total(one, life)),
        "own": (["user", "action"], lambda life: total(value, life)),
        "rate": (["item"], lambda life: (total(value, life) + 0.4) / (total(one, life) + 20)),
    }
    for name, (by, form) in forms.items():
        expected = log.group_by(by).agg(form(life).alias(life) for life in HALF_LIVES)
        found = recommender.counters(name, expected.select(by), at).drop(by).to_numpy()
        error = np.abs(found - expected.drop(by).to_numpy()).max()
        yield f"{name}, by {' and '.join(by)}, {expected.height:,} keys", error


def shuffled_into(recommender: Recommender, log: pl.DataFrame) -> Recommender:
    for part in cut(log.sample(fraction=1, shuffle=True, seed=0), 200):
        recommender.ingest(part)
    return recommender


def errors(log: pl.DataFrame, storm: bool) -> Iterator[tuple[str, float]]:
    if storm:
        with fresh_stack() as stack:
            tasks = {"counters": 2, "catalogue": 2}
            sections = COUNTERS | {"topology": {"tasks": tasks}}
            deployment = Deployment(stack, stack.home / "project", "exact", **sections)
            deployment.submit()
            shuffled_into(deployment.recommender, log)
            deployment.cluster.wait(900)
            yield from counter_errors(log, deployment.recommender)
        return
    yield from counter_errors(log, shuffled_into(Recommender(config=COUNTERS), log))
    if (log["action"] != "impression").any():
        yield from textbook_errors(log)


def main() -> int:
    parser = argparse.ArgumentParser(description="Errors against batch calculations.")
    parser.add_argument("log", type=Path, help="Parquet: user, item, timestamp, action, value")
    parser.add_argument("--storm", action="store_true", help="the counters, on a real topology")
    arguments, passed = parser.parse_args(), True
    for name, error in errors(pl.read_parquet(arguments.log), arguments.storm):
        print(f"{error:8.1e}  {name}", flush=True)
        passed &= bool(error <= 1e-6)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())

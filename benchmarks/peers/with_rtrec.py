"""rtrec's SLIM, with the options of its README but for decay, which only adds work.

It is timed from the middle of the log. The first half is stored but not fitted, which would take
too long. That favours rtrec: each fit copies the similarities that it already has.
"""

import statistics
from pathlib import Path

import polars as pl
from peers.method import BATCH, MOST_CALLS, NEIGHBOURS, Figures, each_call, halves, main
from rtrec.models import SLIM

WARM = "from the middle of the log, with the first half stored but not fitted"


def half_way(log: Path) -> tuple[SLIM, pl.DataFrame]:
    past, future = (
        half.select("user", "item", pl.col("timestamp").cast(float), rating=1.0)
        for half in halves(log)
    )
    model = SLIM(min_value=0, max_value=15, nn_feature_selection=NEIGHBOURS)
    model.add_interactions(past.iter_rows())
    return model, future


def batches(log: Path, budget: float) -> Figures:
    model, future = half_way(log)
    parts = (part.rows() for part in future.iter_slices(BATCH))
    times = each_call(lambda rows: model.fit(rows, progress_bar=False), parts, budget)
    events = min(len(times) * BATCH, future.height)
    return {
        "rate": events / sum(times),
        "method": f"{events:,} events in {sum(times):.1f} s, in memory, {WARM}",
    }


def turn(log: Path, budget: float) -> Figures:
    model, future = half_way(log)

    def one(event: tuple[str, str, float, float]) -> list[str]:
        model.fit([event], progress_bar=False)
        return model.recommend(event[0], top_k=10)

    times = each_call(one, future[:MOST_CALLS].rows(), budget / 2)
    return {"seconds": statistics.median(times), "method": f"median of {len(times):,}, {WARM}"}


if __name__ == "__main__":
    main(batches, turn)

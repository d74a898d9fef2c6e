"""implicit's cosine nearest neighbours, on a binary matrix of users by items, with every core."""

import warnings
from pathlib import Path

import numpy as np
import polars as pl
from implicit.nearest_neighbours import CosineRecommender
from implicit.utils import ParameterWarning
from peers.method import NEIGHBOURS, Figures, best_run, main, median_call, some_ids
from scipy.sparse import csr_matrix


def encode(events: pl.DataFrame) -> tuple[csr_matrix, pl.Series, pl.Series]:
    """The matrix, and the ids of its rows and of its columns."""
    users, items = pl.Categories.random(), pl.Categories.random()
    ids = events.select(
        pl.col("user").cast(pl.Categorical(users)), pl.col("item").cast(pl.Categorical(items))
    )
    matrix = csr_matrix((np.ones(ids.height), tuple(c.to_physical().to_numpy() for c in ids)))
    matrix.data[:] = 1
    return matrix, users.to_series(), items.to_series()


def fit(matrix: csr_matrix) -> CosineRecommender:
    model = CosineRecommender(K=NEIGHBOURS)
    model.fit(matrix, show_progress=False)
    return model


def reads(log: Path, budget: float) -> Figures:
    events = pl.read_parquet(log)
    matrix, users, items = encode(events)
    model, names = fit(matrix), items.to_numpy()
    rows, columns = ({id: n for n, id in enumerate(ids)} for ids in (users, items))
    users, items = some_ids(events["user"]), some_ids(events["item"])

    def recommend(user: str) -> list[str]:
        row = rows[user]
        return names[model.recommend(row, matrix[row])[0]].tolist()

    def similar(item: str) -> list[str]:
        return names[model.similar_items(columns[item], N=11)[0][1:]].tolist()  # first is itself

    return {
        "recommend": median_call(recommend, users, budget),
        "similar": median_call(similar, items, budget),
        "bare recommend": median_call(
            lambda row: model.recommend(row, matrix[row]), map(rows.get, users), budget
        ),
        "bare similar": median_call(model.similar_items, map(columns.get, items), budget),
        "method": "the same users and items; `recommend` takes the user's row as `matrix[user]`",
    }


def rebuild(log: Path, budget: float) -> Figures:
    events = pl.read_parquet(log)
    matrix = encode(events)[0]
    return {
        "seconds": best_run(lambda: fit(encode(events)[0])),
        "method": "from a frame in memory, with ids encoded by Polars; "
        f"the fit alone takes {best_run(lambda: fit(matrix)):.2f} s",
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", ParameterWarning)  # about a matrix that it makes itself
    main(reads, rebuild)

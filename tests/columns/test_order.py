import numpy as np
import pytest

from stormrec.columns.order import best_first, bring_forward


@pytest.mark.parametrize("seed", range(20))
def test_choosing_the_best_equals_sorting_them_all(seed):
    random = np.random.default_rng(seed)
    size, count = random.integers(0, 200, 2).tolist()
    items = random.integers(1, 2**64, size, np.uint64)
    scores = random.integers(0, 1 + seed**2, size).astype(float)  # from all tied to few
    best = sorted(range(size), key=lambda row: (-scores[row], items[row]))[:count]
    assert best_first(items, scores, count).tolist() == best

    rows = np.arange(size)
    bring_forward(items, scores, rows, count)
    assert set(rows[:count]) == set(best)
    assert sorted(rows) == list(range(size))

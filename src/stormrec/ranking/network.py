"""The model weighs: a linear path beside one small hidden layer, and a softmax over candidates.

`weights[:HIDDEN]` feed the hidden units, `weights[HIDDEN]` is the linear path, and the start of
`weights[HIDDEN + 1]` mixes the hidden units in. That starts at zero, so an untrained model is
its linear path alone.
"""

from functools import cache

import numpy as np

from stormrec.columns.kernel import Array, inner, kernel, vector_kernel
from stormrec.counting.activity import USERS_1D, USERS_1H, USERS_10M
from stormrec.ranking.candidates import FLAT, LAST, RECENT
from stormrec.ranking.features import AGE, COUNTS, RECENT_SHARE, matrix_of
from stormrec.state.access import Arrays, row_of, tail_of

HIDDEN = 16
MIX = HIDDEN + 1

_PRIOR = {
    RECENT: 1.0,
    FLAT: 0.3,
    LAST: 0.3,
    RECENT_SHARE: 0.5,
    AGE: -0.4,
    COUNTS + USERS_10M: 0.2,
    COUNTS + USERS_1H: 0.5,
    COUNTS + USERS_1D: 0.4,
}


@cache
def first_weights(inputs: int) -> Array:
    weights = np.zeros((MIX + 1, inputs), np.float32)
    # RandomState, since NumPy promises that its numbers never change.
    weights[:HIDDEN] = np.random.RandomState(0).normal(size=(HIDDEN, inputs)) / np.sqrt(inputs)
    weights[HIDDEN, list(_PRIOR)] = list(_PRIOR.values())
    return weights


@kernel
def weights_in(table: Arrays, first: Array) -> Array:
    """A copy of those that were learned, or else the `first`."""
    stored = tail_of(table, row_of(table, np.uint64(0))).view(np.float32)
    return stored.copy().reshape(first.shape) if len(stored) else first


@vector_kernel
def product(left: Array, right: Array) -> Array:
    """`left @ right`, which numba would need SciPy for. Four terms a pass save most stores."""
    result = np.zeros((len(left), right.shape[1]), np.float32)
    fours = len(right) // 4 * 4
    for row in range(len(left)):
        for at in range(0, fours, 4):
            a, b, c, d = left[row, at], left[row, at + 1], left[row, at + 2], left[row, at + 3]
            for k in range(right.shape[1]):
                result[row, k] += (a * right[at, k] + b * right[at + 1, k]) + (
                    c * right[at + 2, k] + d * right[at + 3, k]
                )
        for at in range(fours, len(right)):
            factor = left[row, at]
            for k in range(right.shape[1]):
                result[row, k] += factor * right[at, k]
    return result


@vector_kernel
def forward(weights: Array, x: Array) -> Array:
    """A row for each hidden unit's output, and then one of the candidates' logits."""
    units = product(weights[:MIX], x)
    for unit in range(HIDDEN):
        mix = weights[MIX, unit]
        for k in range(units.shape[1]):
            units[unit, k] = output = max(units[unit, k], np.float32(0))
            units[HIDDEN, k] += mix * output
    return units


@inner
def softmax(logits: Array, chances: Array) -> None:
    largest, total = -np.inf, 0.0
    for logit in logits:
        largest = max(largest, logit)
    for k, logit in enumerate(logits):
        chances[k] = np.exp(max(logit - largest, -60.0))
        total += chances[k]
    for k in range(len(chances)):
        chances[k] /= total


@kernel
def chances_of(weights: Array, features: Array, offsets: Array) -> Array:
    """How likely each candidate is to be its user's next item, if one of them is."""
    chances = np.empty(offsets[-1])
    for user in range(len(offsets) - 1):
        units = forward(weights, matrix_of(features, offsets, user, weights.shape[1]))
        softmax(units[HIDDEN], chances[offsets[user] : offsets[user + 1]])
    return chances

"""The model weighs: a linear path beside one small hidden layer, and a softmax over candidates.

`weights[:HIDDEN]` feed the hidden units, `weights[HIDDEN]` is the linear path, and the start of
`weights[HIDDEN + 1]` mixes the hidden units in. That starts at zero, so an untrained model is
its linear path alone.
"""

from functools import cache

import numpy as np

from stormrec.columns.kernel import Array, kernel, summing_kernel
from stormrec.counting.activity import USERS_1D, USERS_1H, USERS_10M
from stormrec.ranking.candidates import FLAT, LAST, RECENT
from stormrec.ranking.features import AGE, COUNTS, RECENT_SHARE, matrix_of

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


@summing_kernel
def product(left: Array, right: Array) -> Array:
    """`left @ right`, which numba would need SciPy for."""
    result = np.zeros((len(left), right.shape[1]), np.float32)
    for row in range(len(left)):
        for inner in range(len(right)):
            factor = left[row, inner]
            for column in range(right.shape[1]):
                result[row, column] += factor * right[inner, column]
    return result


@kernel
def forward(weights: Array, x: Array) -> Array:
    """A row for each hidden unit's output, and then one of the candidates' logits."""
    units = product(weights[:MIX], x)
    for unit in range(HIDDEN):
        mix = weights[MIX, unit]
        for k in range(units.shape[1]):
            units[unit, k] = max(units[unit, k], np.float32(0))
            units[HIDDEN, k] += mix * units[unit, k]
    return units


@kernel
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

"""The typed records that flow between stages. Those that are stored are in `state/model.py`."""

import numpy as np

_KEY, _FLOAT, _WEIGHT = np.uint64, np.float64, np.float32

RECORD = np.dtype(
    [
        ("user", _KEY), ("item", _KEY), ("action", _KEY), ("session", _KEY),
        ("time", _FLOAT), ("value", _FLOAT), ("weight", _WEIGHT), ("kind", np.uint8),
    ]
)  # fmt: skip
"""An event, a catalogue change or a request to forget, with keys in place of its text."""

TOUCH = np.dtype([("id", _KEY), ("time", _FLOAT), ("weight", _WEIGHT)])
"""A user's action on an item. A negative weight keeps the item out of the user's lists."""

CONTACT = np.dtype([("id", _KEY), ("before", _WEIGHT), ("after", _WEIGHT)])
"""What an item of a user's history weighed before a batch, and after it."""

INCREMENT = np.dtype([("other", _KEY), ("together", _WEIGHT)])
"""Something to add to the numerator of a pair."""

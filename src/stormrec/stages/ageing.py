"""When state is tidied, decayed and expired. All of it goes by the stream, never by the wall."""

import math

import numpy as np

from stormrec.settings import Settings
from stormrec.settings.fields import seconds
from stormrec.stages.stage import Batch

_MOST_EVENTS_UNTIDIED = 1 << 20
_FADES_PER_HALF_LIFE = 4
EXPIRIES_PER_HORIZON = 8  # each passes over every pair


class Ageing:
    """Each of these scans tables, so each comes only now and then."""

    def __init__(self, settings: Settings) -> None:
        self._horizon = seconds(settings.retention.idle)
        self._fade_step = seconds(settings.similarity.half_life) / _FADES_PER_HALF_LIFE

    def schedule(self, batch: Batch, clock: np.void, before: float) -> None:
        """Mark what is due in this batch, which has moved the clock from `before`."""
        events, now = int(clock["events"]), float(clock["now"])
        if events - int(clock["tidied"]) > min(events // 8, _MOST_EVENTS_UNTIDIED):
            batch.tidy, clock["tidied"] = True, events

        if self._fade_step < math.inf and (steps := (now - clock["faded"]) // self._fade_step) > 0:
            batch.fade = float(2 ** (-steps / _FADES_PER_HALF_LIFE))
            clock["faded"] += steps * self._fade_step

        # Nobody is idle while the whole stream is: or live traffic would wipe out an old export.
        if not before or now - before > self._horizon / 4:
            clock["resumed"] = now
        due = now - clock["expired"] > self._horizon / EXPIRIES_PER_HORIZON
        if due and now - clock["resumed"] > self._horizon:
            batch.idle_since, clock["expired"] = now - self._horizon, now

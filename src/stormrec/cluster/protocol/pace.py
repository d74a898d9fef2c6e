"""When to publish, checkpoint and sweep, and how large a batch may be."""

import math

from stormrec.cluster.protocol.messages import Order
from stormrec.settings.cluster import Topology
from stormrec.settings.fields import seconds
from stormrec.stages.flow import batch_limit
from stormrec.stages.stage import Batch

_QUIET = 0.2  # seconds without a record, after which the stream is settled
_PULSE = 1.0  # between empty batches, by which a lost task is noticed
_MOST_UNPUBLISHED = 10.0  # seconds for which a backlog's rows are merged before they are written
_MOST_UNCOMMITTED = 1_000_000  # records, which the archive holds in memory
_FIRST_CAP, _LEAST_CAP = 4096, 64


class Pace:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._interval = seconds(topology.checkpoint_interval)
        self._slow = seconds(topology.timeout) / 4
        self._linger = seconds(topology.linger) if topology.linger else 0.0
        self._cap = _FIRST_CAP
        self.restart(0.0)

    def restart(self, now: float) -> None:
        self._settled = False
        self._moved = self._sent = now
        self._publish_due = self._settle_due = now
        self._checkpoint_due, self._sweep_due = now + self._interval, now + 5

    @property
    def patience(self) -> float:
        """For how long to wait for a record, with no batch in flight."""
        return 0.2 if self._settled else 0.05

    def limit(self, records_so_far: int) -> int:
        return min(batch_limit(records_so_far), self._cap, self._topology.batch_records)

    def lingers(self, now: float) -> bool:
        """Whether a batch that is not full should wait for more records."""
        return now < self._moved + self._linger

    def shrink(self) -> None:
        """A batch that is too large to finish in time would otherwise be tried for ever."""
        self._cap = max(self._cap // 2, _LEAST_CAP)

    def flowing(
        self, number: int, now: float, backlog: bool, uncommitted: int, age: float
    ) -> Order:
        """For a batch that moves the stream on, to so many records since the last commit.

        A backlog changes the same hot rows again and again. So they are written seldom, but
        never so seldom as to add much to the `age` that the batch's records have already.
        """
        if uncommitted >= _MOST_UNCOMMITTED and self._checkpoint_due < math.inf:
            self._checkpoint_due = now
        sweep, checkpoint = now >= self._sweep_due, now >= self._checkpoint_due
        publish = checkpoint or not backlog or now >= self._publish_due
        # Neither comes due again until this one is done.
        if sweep:
            self._sweep_due = math.inf
        if checkpoint:
            self._checkpoint_due = math.inf
        if publish:
            self._publish_due = now + min(age / 2, _MOST_UNPUBLISHED)
        self._settled, self._moved, self._sent = False, now, now
        return Order(Batch(number, sweep), publish, checkpoint, live=not backlog)

    def idle(self, number: int, now: float) -> Order | None:
        """For an empty batch, if one is due. Only call with no batch in flight."""
        if not self._settled and now >= max(self._moved + _QUIET, self._settle_due):
            self._settled, self._sent = True, now
            self._sweep_due = self._checkpoint_due = math.inf
            return Order(Batch(number, sweep=True), publish=True, checkpoint=True, live=True)
        if now >= self._sent + _PULSE:
            self._sent = now
            return Order(Batch(number))
        return None

    def done(self, order: Order, settles: bool, now: float, took: float) -> None:
        if took > self._slow:
            self.shrink()
        else:
            self._cap = min(self._cap * 2, self._topology.batch_records)
        if order.checkpoint:
            self._checkpoint_due = now + self._interval
        # A sweep holds up the batches behind it, so it gets only a small share of the time.
        if order.batch.sweep:
            self._sweep_due = now + min(max(300 * took, 5), 60)
        if settles:
            self._settle_due = now + min(4 * took, 2)

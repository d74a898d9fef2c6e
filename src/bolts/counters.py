"""By counter key: keeps and serves the decayed counters."""

from bolts.base import StageBolt
from stormrec.stages.counters import Counters


class CountersBolt(StageBolt):
    stage = Counters

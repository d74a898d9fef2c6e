"""By user: emits the pairs that changed. It has no state."""

from bolts.base import StageBolt
from stormrec.stages.pairs import Pairs


class PairsBolt(StageBolt):
    stage = Pairs

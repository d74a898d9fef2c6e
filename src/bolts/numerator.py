"""By item: merges a batch's increments for each pair. It has no state."""

from bolts.base import StageBolt
from stormrec.stages.numerator import Numerator


class NumeratorBolt(StageBolt):
    stage = Numerator

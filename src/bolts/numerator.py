"""By item: merges the pair tasks' increments. It has no state."""

from bolts.base import StageBolt
from stormrec.stages.numerator import Numerator


class NumeratorBolt(StageBolt):
    stage = Numerator

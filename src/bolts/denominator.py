"""By item: sums the items' users, which it serves, and mirrors to the tasks that watch them."""

from bolts.base import StageBolt
from stormrec.stages.denominator import Denominator


class DenominatorBolt(StageBolt):
    stage = Denominator

"""By scope: keeps and serves the lists of the hottest items."""

from bolts.base import StageBolt
from stormrec.stages.trends import Trends


class TrendsBolt(StageBolt):
    stage = Trends

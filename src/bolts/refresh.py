"""By user: writes ready lists, which expire by themselves. It has only mirrors for state."""

from bolts.base import StageBolt
from stormrec.stages.refresh import Refresh


class RefreshBolt(StageBolt):
    stage = Refresh

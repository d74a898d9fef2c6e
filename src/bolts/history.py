"""By user: appends to histories, which it serves."""

from bolts.base import StageBolt
from stormrec.cluster.protocol.lookups import AskingHistory


class HistoryBolt(StageBolt):
    stage = AskingHistory

"""One task, which sees every record in order: it drops duplicates and keeps the clock."""

from bolts.base import StageBolt
from stormrec.stages.admit import Admit


class AdmitBolt(StageBolt):
    stage = Admit

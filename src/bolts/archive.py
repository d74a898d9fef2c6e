"""One task. It stages a checkpoint's records before it acks, and publishes them once committed."""

from bolts.base import StageBolt
from stormrec.cluster.archive.stages import Archiving


class ArchiveBolt(StageBolt):
    stage = Archiving

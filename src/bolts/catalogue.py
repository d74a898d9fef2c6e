"""By item: keeps and serves names and fields, and keys each event for the counters."""

from bolts.base import StageBolt
from stormrec.stages.catalogue import Catalogue


class CatalogueBolt(StageBolt):
    stage = Catalogue

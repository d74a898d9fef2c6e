"""By item: sums a batch's changes in its count of users. It has no state."""

from bolts.base import StageBolt
from stormrec.stages.item_count import ItemCount


class ItemCountBolt(StageBolt):
    stage = ItemCount

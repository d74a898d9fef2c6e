"""By user: emits the changes in each item's count of users. It has no state."""

from bolts.base import StageBolt
from stormrec.stages.item_count import ItemCount


class ItemCountBolt(StageBolt):
    stage = ItemCount

"""The stages in order, and how a stream is cut into batches for them."""

from stormrec.stages.admit import Admit
from stormrec.stages.catalogue import Catalogue
from stormrec.stages.clean import Clean
from stormrec.stages.counters import Counters
from stormrec.stages.denominator import Denominator
from stormrec.stages.history import History
from stormrec.stages.item_count import ItemCount
from stormrec.stages.learner import Learner
from stormrec.stages.numerator import Numerator
from stormrec.stages.pairs import Pairs
from stormrec.stages.refresh import Refresh
from stormrec.stages.similarity import Similarity
from stormrec.stages.stage import Stage
from stormrec.stages.trends import Trends

FLOW: tuple[type[Stage], ...] = (
    Clean,
    Admit,
    History,
    Pairs,
    Numerator,
    ItemCount,
    Learner,
    Denominator,
    Similarity,
    Catalogue,
    Counters,
    Trends,
    Refresh,
)

LARGEST_BATCH = 50_000


def batch_limit(records_so_far: int) -> int:
    """Large batches are fast, but the ranker learns between batches: a young stream needs many."""
    return min(max(records_so_far // 64, 100), LARGEST_BATCH)

"""By item: keeps the pairs' sums, and the shortlists of neighbours, which it serves."""

from bolts.base import StageBolt
from stormrec.cluster.protocol.lookups import AnsweringSimilarity


class SimilarityBolt(StageBolt):
    stage = AnsweringSimilarity

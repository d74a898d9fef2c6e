"""One task: trains the ranker on each batch's first events, against the state before that batch."""

from bolts.base import StageBolt
from stormrec.cluster.protocol.lookups import AnsweredLearner


class LearnerBolt(StageBolt):
    stage = AnsweredLearner

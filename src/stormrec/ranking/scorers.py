"""Which way of ranking the settings ask for."""

from stormrec.ranking.ranker import Ranker
from stormrec.ranking.scored import Scorer
from stormrec.ranking.textbook import Textbook
from stormrec.settings import Settings


def scorer_for(settings: Settings) -> Scorer:
    return Textbook(settings) if settings.preset == "textbook" else Ranker(settings)

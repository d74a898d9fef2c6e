"""What the routes of one process work with."""

from stormrec.embedded.backend import Embedded
from stormrec.recommender import Recommender
from stormrec.service.breaker import Breaker
from stormrec.service.intake import Intake
from stormrec.service.monitor import Monitor
from stormrec.service.tally import Board, Tally


class Service:
    def __init__(self, recommender: Recommender, board: Board) -> None:
        self.recommender, backend = recommender, recommender.backend
        backend.keep_waits_short()
        self.tally = Tally(measures_delay=isinstance(backend, Embedded))
        self.reads = Breaker("Reads", lambda: recommender.trending(1))
        self.intake = Intake(backend, self.tally)
        self.monitor = Monitor(backend, self.tally, board)

    @property
    def trouble(self) -> str | None:
        return self.reads.trouble or self.intake.breaker.trouble or self.monitor.trouble

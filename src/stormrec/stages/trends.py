"""Keep the lists of the hottest items, overall and within each scope."""

from stormrec.columns.rows import Rows
from stormrec.counting.tops import drop_faded, promote
from stormrec.settings import Settings
from stormrec.stages.stage import Batch, Stage, Streams
from stormrec.state.model import Model


class Trends(Stage):
    name = "trends"

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self.takes = tuple(f"levels/{name}" for name in settings.top_lists)
        self.owns = tuple(f"tops/{name}" for name in settings.top_lists)

    def apply(self, batch: Batch, streams: Streams) -> dict[str, Rows]:
        for stream, table in zip(self.takes, self.owns, strict=True):
            if (levels := streams.get(stream)) is not None:
                promote(self.tables[table], levels, self.settings.trending.size)
            if batch.tidy:
                drop_faded(self.tables[table], batch.now)
        return {}

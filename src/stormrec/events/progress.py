"""What the readers of one source share while they work through it."""

from dataclasses import dataclass, field

from stormrec.events.options import ReadOptions
from stormrec.events.schema import Kind


@dataclass(slots=True)
class Progress:
    arrival: float
    kind: Kind
    options: ReadOptions
    skip: int
    rows: int = 0  # data rows met so far
    mapping: dict[str, str] = field(default_factory=dict)

    def advance(self, rows: int) -> int:
        """Count the next rows, and say how many of them to leave out."""
        skipped = min(max(self.skip - self.rows, 0), rows)
        self.rows += rows
        return skipped

"""Joining tuples into messages, and messages into whole batches."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from stormrec.cluster.protocol.messages import EpochEnded, Message, Part, join
from stormrec.cluster.protocol.plan import Address
from stormrec.columns.rows import Rows


@dataclass
class _Link:
    serial: int = 0
    whole: int = 0
    parts: deque[tuple[Part, str]] = field(default_factory=deque)


class Inbox:
    """One message a batch comes from each sender, in order. So the oldest ones belong together."""

    def __init__(self, senders: Iterable[Address]) -> None:
        self._links = {sender: _Link() for sender in senders}

    def __contains__(self, sender: Address) -> bool:
        return sender in self._links

    @property
    def is_whole(self) -> bool:
        return all(link.whole for link in self._links.values())

    def add(self, sender: Address, part: Part, ticket: str) -> None:
        link = self._links[sender]
        if part.serial != link.serial:
            raise EpochEnded(f"a tuple from {sender} was lost")
        link.serial += 1
        link.whole += part.last
        link.parts.append((part, ticket))

    def take(self) -> tuple[list[Message], list[str]]:
        """The next batch's messages in their senders' order, and the tickets of their tuples."""
        messages, tickets = [], []
        for link in self._links.values():
            data, last = [], False
            while not last:
                (_, _, last, piece), ticket = link.parts.popleft()
                data.append(piece)
                tickets.append(ticket)
            link.whole -= 1
            messages.append(join(data))
        return messages, tickets


def merge(bundles: Sequence[dict[str, Rows]]) -> dict[str, Rows]:
    names = dict.fromkeys(name for bundle in bundles for name in bundle)
    return {name: Rows.concat([each[name] for each in bundles if name in each]) for name in names}

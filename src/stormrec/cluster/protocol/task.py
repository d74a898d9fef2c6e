"""What every bolt does: join a batch, apply it, pass it on, store it, and only then ack."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from stormrec.cluster.archive.shard import ArchiveShard
from stormrec.cluster.archive.stages import Archiving
from stormrec.cluster.protocol.inbox import Inbox, merge
from stormrec.cluster.protocol.messages import (
    GREETING,
    OPENING,
    Checkpoint,
    EpochEnded,
    Message,
    Order,
    Part,
    Splitter,
)
from stormrec.cluster.protocol.plan import Address, Plan, route
from stormrec.cluster.protocol.shard import Shard
from stormrec.cluster.redis.ledger import Ledger
from stormrec.columns.codec import unpack
from stormrec.columns.rows import Rows
from stormrec.errors import StormrecError
from stormrec.stages.stage import Streams

log = logging.getLogger(__name__)

Prepare = Callable[[dict[str, Rows]], Streams]
"""From the streams that arrived to those that the stage takes."""


class Post(Protocol):
    """Carries a task's tuples. Each ticket is acked or failed exactly once."""

    def send(self, receiver: Address, part: Part, anchor: str) -> None: ...
    def ack(self, ticket: str) -> None: ...
    def fail(self, ticket: str) -> None: ...


class Task:
    def __init__(
        self, plan: Plan, address: Address, ledger: Ledger, post: Post, prepare: Prepare = dict
    ) -> None:
        self.shard: Shard | None = None
        self._plan, self._address, self._ledger = plan, address, ledger
        self._post, self._prepare = post, prepare
        self._edges = [(edge, plan.tasks(edge.receiver)) for edge in plan.out_of(address.component)]
        self._only_serving = set(filter(plan.only_serves, plan.stages))
        self._epoch: str | None = None
        self._held: set[str] = set()
        self._seconds, self._sent = 0.0, Counter[str]()  # at work, and bytes: not yet reported
        # What was sent to this task's predecessor is lost, and only a timeout would tell.
        ledger.end_epoch()

    def receive(self, sender: Address, part: Part, ticket: str) -> None:
        if part.serial == GREETING:
            self._post.ack(ticket)
        elif part.serial == OPENING:
            if part.epoch != self._epoch:
                self._leave()
            with self._holding(ticket):
                self._greet(part.epoch, ticket)
                if not self._epoch:  # an opening may come twice
                    self._open(part.epoch, unpack(part.data, Checkpoint))
                self._ack([ticket])
        elif part.epoch == self._epoch:
            with self._holding(ticket):
                (self._late if sender in self._late else self._early).add(sender, part, ticket)
                self._advance()
        else:
            self._post.fail(ticket)  # its epoch is over, or this task missed the opening

    @contextmanager
    def _holding(self, ticket: str) -> Iterator[None]:
        """Whatever goes wrong inside fails every tuple that is not yet acked."""
        self._held.add(ticket)
        try:
            yield
        except EpochEnded as reason:
            log.info("%s leaves its epoch: %s.", self._address, reason)
            self._leave()
        except Exception as error:  # the process lives on, since its death would end the worker
            trouble = f"{self._address} failed: {str(error) or type(error).__name__}"
            log.error("%s", trouble, exc_info=not isinstance(error, StormrecError))
            self._ledger.complain(trouble)
            self._leave()

    def _greet(self, epoch: str, anchor: str) -> None:
        for _, receivers in self._edges:
            for receiver in receivers:
                self._post.send(receiver, Part(epoch, GREETING, True, b""), anchor)

    def _open(self, epoch: str, checkpoint: Checkpoint) -> None:
        self._writer = self._ledger.writer(epoch)
        self._writer.check()
        # Kept if still good: a load that outlasts the timeout must not begin again for ever.
        if not self.shard or self.shard.at != checkpoint:
            self.shard = None  # frees its memory first
            kind = ArchiveShard if self._address.component == Archiving.name else Shard
            self.shard = kind(self._plan, self._address, self._ledger, checkpoint)
        self.shard.repair(self._writer)
        edges, tasks = self._plan.into(self._address.component), self._plan.tasks
        self._early, self._late = (
            Inbox(task for edge in edges if edge.backward == late for task in tasks(edge.sender))
            for late in (False, True)
        )
        self._epoch, self._splitter, self._applied = epoch, Splitter(epoch), False

    def _advance(self) -> None:
        """Take turns: a batch from earlier stages, then what later stages changed in it."""
        assert self.shard
        while (inbox := self._late if self._applied else self._early).is_whole:
            messages, tickets = inbox.take()
            self.shard.mirror(message.mirrors for message in messages)
            if not self._applied:
                # The sender farthest downstream has the most of the header filled in.
                order, start = messages[-1].order, time.perf_counter()
                streams = self._prepare(merge([message.streams for message in messages]))
                given = self.shard.apply(order, streams)
                self._pass_on(order, given, anchor=tickets[0])
                self.shard.store(self._writer, order, given)
                self._seconds += time.perf_counter() - start
                if order.checkpoint:
                    self._writer.report(self._address, self._seconds, self.shard.memory, self._sent)
                    self._seconds, self._sent = 0.0, Counter()
            self._applied = not self._applied
            self._ack(tickets)

    def _pass_on(self, order: Order, given: dict[str, Rows], anchor: str) -> None:
        assert self.shard
        for edge, receivers in self._edges:
            resting = edge.receiver in self._only_serving and not order.live
            mirrors = {} if resting else self.shard.changes(edge.receiver, edge.mirrors)
            shares = {n: route(given[n], len(receivers)) for n in edge.streams if n in given}
            for at, receiver in enumerate(receivers):
                streams = {name: rows[at] for name, rows in shares.items() if rows[at].size}
                for part in self._splitter.parts(receiver, Message(order, streams, mirrors)):
                    self._post.send(receiver, part, anchor)
                    self._sent[edge.receiver] += len(part.data)

    def _ack(self, tickets: list[str]) -> None:
        for ticket in tickets:
            self._held.remove(ticket)
            self._post.ack(ticket)

    def _leave(self) -> None:
        self._epoch = None
        for ticket in sorted(self._held):
            self._post.fail(ticket)
        self._held.clear()

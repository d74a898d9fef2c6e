"""The protocol's objects in one process, on a real Redis, with a hook between any two steps."""

import json
import random
from collections import Counter, defaultdict, deque
from contextlib import suppress
from functools import partial
from itertools import count
from types import SimpleNamespace

import numpy as np
import redis

from cluster.archived import is_finished
from stormrec.cluster.audit import Audit
from stormrec.cluster.kafka.buffers import Buffers
from stormrec.cluster.kafka.client import Client as KafkaClient
from stormrec.cluster.kafka.log import KafkaLog
from stormrec.cluster.kafka.records import ORIGIN, kind_of, to_events
from stormrec.cluster.protocol.coordinator import Coordinator
from stormrec.cluster.protocol.plan import SPOUT, Plan
from stormrec.cluster.protocol.task import Task
from stormrec.cluster.redis.client import Client
from stormrec.cluster.redis.ledger import Ledger
from stormrec.cluster.redis.reader import Reader
from stormrec.columns.rows import Rows
from stormrec.columns.texts import Texts
from stormrec.errors import UnavailableError


class Death(BaseException):
    """Ends a component on the spot, as a signal would."""


def rows_of(partition, offset, records):
    """Each record is an arrival, a kind and a value."""
    heads = np.array([(partition, *record[:2]) for record in records], ORIGIN)
    values = Texts.of_bytes([record[2] for record in records])
    offsets = np.arange(offset, offset + len(records), dtype=np.uint64)
    return Rows(offsets, heads, values.offsets, values.data)


class Topic:
    """Entries are events, or (kind, record) pairs. Each reader gets a `ListLog` of its own."""

    def __init__(self, entries, partitions=2):
        self.partitions = {number: [] for number in range(partitions)}
        self.group = {}
        self.extend(entries)

    def extend(self, entries):
        for entry in entries:
            kind, record = entry if isinstance(entry, tuple) else ("event", entry)
            key = record.get("user") or record.get("item") or ""
            records = self.partitions[sum(key.encode()) % len(self.partitions)]
            arrival = 1_800_000_000 + sum(self.ends.values())
            records.append((arrival, kind_of(kind.encode()), json.dumps(record).encode()))

    def log(self, settings, random=None):
        return ListLog(self, random)

    @property
    def ends(self):
        return {number: len(records) for number, records in self.partitions.items()}


class ListLog:
    """With `random`, it cuts its batches differently each time, as live traffic does."""

    def __init__(self, topic, random=None):
        self._topic, self._random = topic, random

    def first_offsets(self):
        return dict.fromkeys(self._topic.partitions, 0)

    def was_consumed(self):
        return bool(self._topic.group)

    def seek(self, offsets):
        self.offsets = self.first_offsets() | offsets
        self._fetched = dict(self.offsets)
        self._buffers, self.behind = Buffers(), True

    def fill(self, limit, wait):
        for number, records in self._topic.partitions.items():
            if fresh := records[self._fetched[number] :]:
                self._buffers.add(number, rows_of(number, self._fetched[number], fresh))
        self._fetched = self._topic.ends
        return min(self._buffers.ready(())[0], limit)

    def take(self, limit):
        limit = self._random.randint(limit // 2 + 1, limit) if self._random else limit
        records = self._buffers.take((), limit, 10**9)
        self.offsets = self._fetched | {p: int(r.keys[0]) for p, r in self._buffers.rows.items()}
        self.behind = bool(self._buffers.rows)
        return records

    def commit(self, offsets):
        self._topic.group = offsets


class KafkaTopic:
    def __init__(self, settings):
        self.client, self._logs = KafkaClient(settings), []

    def log(self, settings, random=None):
        self._logs.append(KafkaLog(settings))
        return self._logs[-1]

    @property
    def ends(self):
        return self.client.ends()

    def close(self):
        for each in (self.client, *self._logs):
            each.close()


class World:
    """Tuples keep their order between two tasks, and are otherwise delivered at random."""

    def __init__(self, settings, topic, seed, owner="first"):
        self.topic, self.random, self.owner = topic, random.Random(seed), owner
        self.now, self.steps, self.faults = 0.0, 0, {}
        self.dead_letters, self.frozen = [], set()
        self._tickets, self._redis = count(), Client(settings).redis
        self.deploy(settings)

    def deploy(self, settings):
        self.settings, self.plan, self.reader = settings, Plan(settings), Reader(settings)
        self._links, self._roots, self._open = defaultdict(deque), {}, Counter()
        self._news = deque()
        self.components = {}
        for address in (*self.plan.all_tasks, SPOUT):
            self._start(address)

    def settle(self, also=lambda: True):
        """Run until every record is readable."""
        for _ in range(20_000):
            if not self.turn() and self._is_settled() and also():
                return
        raise AssertionError("the topology never settled")

    def finish_archiving(self):
        self.settle(lambda: is_finished(self.settings))

    def run(self, turns):
        for _ in range(turns):
            self.turn()

    def turn(self):
        """Let one component do one thing. Returns whether any tuple is under way."""
        waiting = [
            link for link, queue in self._links.items() if queue and link[1] not in self.frozen
        ]
        if waiting and self.random.random() < 0.9:
            sender, receiver = link = self.random.choice(waiting)
            self._call(receiver, "receive", sender, *self._links[link].popleft())
        elif self._news and SPOUT not in self.frozen:  # its news waits for it
            self._call(SPOUT, *self._news.popleft())
        else:
            self.now += 0.02 if waiting else 0.3
            if not waiting:
                self.time_out()
            self._call(SPOUT, "step")
        return bool(self._open or self._news)

    def time_out(self):
        """Fail what is under way. Its tuples are still delivered."""
        self._news.extend(("fail", root[0]) for root in self._open)
        self._open.clear()

    @property
    def spout(self):
        return self.components[SPOUT]

    def audit(self):
        return Audit(self.settings, self.topic.log(self.settings))

    # Faults. Each is called amid a step of the component at `address`.

    def kill(self, address, _):
        for (_, receiver), queue in self._links.items():
            if receiver == address:
                queue.clear()
        self._start(address)
        raise Death

    def replace_while_frozen(self, address, _):
        """Its successor goes a long way before it thaws, and finishes what it was doing."""
        self._start(address)
        self._carry_on()

    def freeze(self, address, _):
        self.frozen.add(address)
        self._carry_on()
        self.frozen.discard(address)

    def cut_off(self, address, at_redis):
        """A command or its reply is lost; or a tuple, with those behind it."""
        if at_redis:
            raise redis.ConnectionError("lost")
        for (sender, _), queue in self._links.items():
            if sender == address:
                queue.clear()

    def _carry_on(self):
        self.time_out()
        self.run(self.random.choice([30, 100, 300]))

    def _step(self, address, at_redis=False):
        self.steps += 1
        if fault := self.faults.pop(self.steps, None):
            fault(self, address, at_redis)

    def _call(self, address, method, *arguments):
        if address not in self.frozen:
            with suppress(Death):
                getattr(self.components[address], method)(*arguments)

    def _start(self, address):
        client = Client(self.settings)
        client.redis = _Stepping(connection_pool=self._redis.connection_pool)
        ledger = Ledger(client, self.owner)
        if address == SPOUT:
            source = self.topic.log(self.settings, self.random)
            component = Coordinator(self.plan, ledger, source, self._emit, lambda: self.now)
        else:
            post = SimpleNamespace(
                send=partial(self._send, address),
                ack=partial(self._finish, address, "ack"),
                fail=partial(self._finish, address, "fail"),
            )
            parse = partial(to_events, set_aside=self.dead_letters.extend)
            is_first = address.component == self.plan.first
            component = Task(self.plan, address, ledger, post, parse if is_first else dict)
        client.redis.step = partial(self._step, address, True)
        self.components[address] = component

    def _emit(self, receiver, part, ticket):
        root = ticket, next(self._tickets)
        self._open[root] += 1
        self._enqueue(SPOUT, receiver, part, root)

    def _send(self, sender, receiver, part, anchor):
        root = self._roots[anchor]  # raises for a tuple that was acked
        if root in self._open:
            self._open[root] += 1
        self._enqueue(sender, receiver, part, root)

    def _enqueue(self, sender, receiver, part, root):
        ticket = str(next(self._tickets))
        self._roots[ticket] = root
        self._links[sender, receiver].append((part, ticket))
        self._step(sender)

    def _finish(self, address, outcome, ticket):
        root = self._roots.pop(ticket, None)
        if root is None:
            raise SystemExit(f"{address} finished a tuple twice")  # a task catches Exception
        if root in self._open:
            self._open[root] -= 1
            if outcome == "fail" or not self._open[root]:
                del self._open[root]
                self._news.append((outcome, root[0]))
        self._step(address)

    def _is_settled(self):
        with suppress(UnavailableError):
            progress = self.reader.standing().progress
            return progress.settled and progress.offsets == self.topic.ends
        return False


class _Stepping(redis.Redis):
    def step(self):
        pass

    def execute_command(self, *arguments, **options):
        self.step()
        reply = super().execute_command(*arguments, **options)
        self.step()
        return reply

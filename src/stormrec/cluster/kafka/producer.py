"""Writing to Kafka. Each call returns once all in-sync replicas have its records."""

import threading
from collections.abc import Iterable
from typing import Any

import msgspec
from kafka import KafkaProducer

from stormrec.cluster.kafka.client import PATIENCE_MS, Client
from stormrec.cluster.kafka.records import DeadLetter, headers_of
from stormrec.events.records import to_json
from stormrec.events.schema import Events

_RECORDS_AT_ONCE = 20_000  # the producer's own buffer has no limit


class Producer:
    """Connects when it first has something to write."""

    def __init__(self, client: Client) -> None:
        self._client, self._lock = client, threading.Lock()
        self._producer: Any = None
        self.patience = 4 * PATIENCE_MS / 1000  # seconds to wait for acknowledgements

    def write(self, events: Events) -> None:
        for start in range(0, events.size, _RECORDS_AT_ONCE):
            part = events.cut(start, min(start + _RECORDS_AT_ONCE, events.size))
            # A catalogue change has no user. Keyed by item, an item's changes stay in order.
            pairs = zip(part.user.to_bytes(), part.item.to_bytes(), strict=True)
            keys = [user or item for user, item in pairs]
            headers = map(headers_of, part.kind.tolist())
            self._send(self._client.topic, zip(to_json(part), keys, headers, strict=True))

    def write_dead_letters(self, letters: list[DeadLetter]) -> None:
        records = (
            (msgspec.json.encode(letter), b"%d:%d" % (letter.partition, letter.offset))
            for letter in letters
        )
        self._send(self._client.dead_letters, records)

    def close(self) -> None:
        with self._lock:
            if self._producer:
                self._producer.close(timeout=1)
            self._producer = None

    def _send(self, topic: str, records: Iterable[tuple[Any, ...]]) -> None:
        """Each record is a value, a key and perhaps headers."""
        with self._client.reaching():
            producer = self._connect()
            futures = [producer.send(topic, *record) for record in records]
            producer.flush(timeout=self.patience)
            for future in futures:
                if not future.succeeded():
                    future.get(timeout=1)

    def _connect(self) -> Any:
        with self._lock:
            if not self._producer:
                self._client.create_topics()
                self._producer = KafkaProducer(
                    **self._client.options(),
                    delivery_timeout_ms=2 * PATIENCE_MS,
                    max_block_ms=PATIENCE_MS,
                    batch_size=1 << 18,
                    metrics_enabled=False,
                    linger_ms=50,  # a flush cuts it short
                )
            return self._producer

"""How Kafka's clients are made, with errors that name the cause and the cure."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kafka import IsolationLevel, KafkaAdminClient, OffsetSpec, TopicPartition
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    KafkaError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
    for_code,
)

from stormrec.cluster.protocol.messages import Offsets
from stormrec.errors import UnavailableError
from stormrec.settings import Settings

PATIENCE_MS = 5000


class Client:
    def __init__(self, settings: Settings) -> None:
        self.settings, name = settings.kafka, settings.topology.name
        self.topic = self.settings.topic or f"{name}-events"
        self.dead_letters = self.settings.dead_letters or f"{name}-dead-letters"
        self.group = self.settings.group or f"stormrec-{name}"
        self._admin: Any = None
        self._lock = threading.RLock()

    def options(self) -> dict[str, Any]:
        own = self.settings
        if own.sasl and not own.password:
            raise UnavailableError(f"kafka.sasl is set, but {own.PASSWORD_VARIABLE} is not.")
        return {
            "bootstrap_servers": list(own.servers),
            "client_id": "stormrec",
            "bootstrap_timeout_ms": PATIENCE_MS,
            "request_timeout_ms": PATIENCE_MS,
            "reconnect_backoff_max_ms": 1000,
            "metadata_max_age_ms": 3000,  # so that new partitions are noticed
            "security_protocol": ("SASL_" if own.sasl else "")
            + ("SSL" if own.tls else "PLAINTEXT"),
            "sasl_mechanism": own.sasl,
            "sasl_plain_username": own.username,
            "sasl_plain_password": own.password,
            "ssl_cafile": own.ca_file,
            "ssl_certfile": own.cert_file,
            "ssl_keyfile": own.key_file,
        }

    def create_topics(self) -> None:
        """Those that are missing. Where they exist, no right to create them is needed."""
        with self._administering() as admin:
            for topic, count in ((self.topic, self.settings.partitions), (self.dead_letters, 1)):
                if not _partitions(admin, topic):
                    shape = {"num_partitions": count, "replication_factor": -1}
                    with suppress(TopicAlreadyExistsError):
                        admin.create_topics({topic: shape})
                    admin.wait_for_topics([topic])

    def firsts(self) -> Offsets:
        return self._offsets(self.topic, OffsetSpec.EARLIEST)

    def ends(self, topic: str | None = None) -> Offsets:
        """Of the partitions that there are now: none, if there is no such topic."""
        return self._offsets(topic or self.topic, OffsetSpec.LATEST)

    def group_offsets(self) -> Offsets:
        with self._administering() as admin:
            for _ in range(20):  # a new broker sets up its groups when it is first asked for one
                with suppress(CoordinatorNotAvailableError, CoordinatorLoadInProgressError):
                    admin.list_group_offsets(self.group)
                    break
                time.sleep(0.2)
            found = admin.list_group_offsets(self.group)[self.group]
        return {at.partition: mark.offset for at, mark in found.items() if at.topic == self.topic}

    def close(self) -> None:
        with self._lock:
            if self._admin:
                self._admin.close()
            self._admin = None

    def _offsets(self, topic: str, which: Any) -> Offsets:
        with self._administering() as admin:
            wanted = dict.fromkeys(_partitions(admin, topic), which)
            found = admin.list_partition_offsets(wanted, IsolationLevel.READ_COMMITTED)
        return {at.partition: mark.offset for at, mark in sorted(found.items())}

    @contextmanager
    def _administering(self) -> Iterator[Any]:
        with self._lock, self.reaching():
            self._admin = self._admin or KafkaAdminClient(**self.options())
            try:
                yield self._admin
            except KafkaError:
                self.close()  # the next call starts from the bootstrap servers
                raise

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except (KafkaError, OSError) as error:
            own = self.settings
            cure = f"and {own.PASSWORD_VARIABLE}" if own.sasl else "or run `stormrec stack up`"
            raise UnavailableError(
                f"Cannot use Kafka at {', '.join(own.servers)} ({str(error).rstrip('.')}). "
                f"Check [kafka] in the settings, {cure}."
            ) from None


def _partitions(admin: Any, topic: str) -> list[Any]:
    (found,) = admin.describe_topics([topic])
    if found["error_code"] not in (0, UnknownTopicOrPartitionError.errno):
        raise for_code(found["error_code"])(topic)
    return [TopicPartition(topic, each["partition_index"]) for each in found["partitions"]]

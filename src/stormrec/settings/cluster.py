"""The topology, and where its servers are. The defaults are those of `stormrec stack up`."""

import os
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from stormrec.settings.fields import Duration, Name, Section, seconds

CLUSTER_SECTIONS = ("topology", "kafka", "redis", "memcached")


def _address(text: str) -> str:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 65_536) or {"@", "/"} & set(host):
        raise ValueError("give host:port, with no scheme, user or password")
    return text


Address = Annotated[str, AfterValidator(_address)]
KafkaName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
Tasks = Annotated[int, Field(ge=1, le=64)]  # no more than there are key groups


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


class Topology(Section):
    name: Name = "recommender"
    """Names its keys in Redis and, by default, its topics and its consumer group."""
    workers: int | None = Field(default=None, ge=1)
    parallelism: Tasks = 1
    tasks: dict[Name, Tasks] = Field(default={})
    """By bolt, where it differs from `parallelism`."""
    checkpoint_interval: Duration = "15s"
    batch_records: int = Field(default=50_000, ge=1, le=1_000_000)
    batch_bytes: int = Field(default=16_000_000, ge=1_000, le=256_000_000)
    linger: Duration | None = None
    """The least time between two batches that are not full."""
    batches_in_flight: int = Field(default=6, ge=1, le=64)
    timeout: Duration = "30s"
    """After which a batch counts as lost."""
    journal: int = Field(default=0, ge=0)
    """For how many checkpoints to remember how their batches were cut."""
    archive: str | None = None
    """A folder that all workers share. Default: `archive` in `STORMREC_HOME`."""

    @model_validator(mode="after")
    def _check_durations(self) -> Self:
        if not 5 <= seconds(self.timeout) <= 3600:
            raise ValueError("timeout must be from 5s to 1h")
        if self.linger and seconds(self.linger) > 60:
            raise ValueError("linger must be at most 1m")
        return self


class Secured(Section):
    """A server that may ask who we are. Files are read on each machine that connects."""

    PASSWORD_VARIABLE: ClassVar[str]

    username: str | None = None
    tls: bool = False
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None

    @property
    def password(self) -> str | None:
        return os.environ.get(self.PASSWORD_VARIABLE) or None

    @model_validator(mode="before")
    @classmethod
    def _refuse_password(cls, given: object) -> object:
        if isinstance(given, dict) and "password" in given:
            raise ValueError(f"a password belongs in the variable {cls.PASSWORD_VARIABLE}")
        return given

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if not self.tls and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("certificates are used only with tls = true")
        return self


class Kafka(Secured):
    PASSWORD_VARIABLE = "STORMREC_KAFKA_PASSWORD"

    servers: tuple[Address, ...] = Field(default=("127.0.0.1:9092",), min_length=1)
    sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    topic: KafkaName | None = None
    dead_letters: KafkaName | None = None
    group: KafkaName | None = None
    partitions: int = Field(default=4, ge=1)
    """Of the events' topic, if it has to be created."""
    skip_gaps: bool = False
    """Go on from the nearest offset when the one to resume from is gone."""

    @model_validator(mode="after")
    def _check_sasl(self) -> Self:
        if bool(self.sasl) != bool(self.username):
            raise ValueError("sasl and username go together")
        return self


class Redis(Secured):
    PASSWORD_VARIABLE = "STORMREC_REDIS_PASSWORD"

    server: Address = "127.0.0.1:6379"
    db: int = Field(default=0, ge=0)


class Memcached(Section):
    servers: tuple[Address, ...] = ("127.0.0.1:11211",)
    """With none, every read goes to Redis."""

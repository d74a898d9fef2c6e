"""Where the stack listens."""

import socket
from dataclasses import dataclass

from stormrec.errors import InputError

HOST = "127.0.0.1"

_STANDARD = {
    "zookeeper": (2181,),
    "nimbus": (6627,),
    "supervisor": (6628, 6700, 6701, 6702, 6703),  # its own, then one for each worker slot
    "redis": (6379,),
    "memcached": (11211,),
    "kafka": (9092, 9093),  # the broker, then the controller
}
_MAX_OFFSET = 65535 - max(map(max, _STANDARD.values()))


@dataclass(frozen=True)
class Ports:
    """Each service's standard ports, moved up by `offset`."""

    offset: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.offset <= _MAX_OFFSET:
            raise InputError(f"The port offset is {self.offset}. Choose 0 to {_MAX_OFFSET}.")

    def __getitem__(self, service: str) -> int:
        """The port on which `service` answers its clients."""
        return self.of(service)[0]

    def of(self, service: str) -> list[int]:
        """Every port that `service` needs."""
        return [port + self.offset for port in _STANDARD[service]]

    def address(self, service: str) -> str:
        return f"{HOST}:{self[service]}"

    def all_free(self) -> bool:
        return all(is_free(port) for service in _STANDARD for port in self.of(service))


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True

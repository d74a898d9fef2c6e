"""The development stack: Kafka, Redis, Memcached and a Storm cluster, on loopback."""

from stormrec.stack.ports import HOST, Ports
from stormrec.stack.stack import Stack, Status

__all__ = ["HOST", "Ports", "Stack", "Status"]

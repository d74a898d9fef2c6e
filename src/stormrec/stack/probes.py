"""Whether each service is ready for work, asked in its own protocol."""

import socket
import struct
from contextlib import closing, suppress
from typing import Any

from streamparse.thrift import Nimbus
from thriftpy2.rpc import make_client
from thriftpy2.thrift import TException
from thriftpy2.transport import TFramedTransportFactory

from stormrec.stack.ports import HOST, Ports

_TIMEOUT_SECONDS = 3


def redis(ports: Ports) -> bool:
    return _reply(ports["redis"], b"PING\r\n").startswith(b"+PONG")  # not while it loads


def memcached(ports: Ports) -> bool:
    return _reply(ports["memcached"], b"version\r\n").startswith(b"VERSION")


def zookeeper(ports: Ports) -> bool:
    return _reply(ports["zookeeper"], b"srvr").startswith(b"Zookeeper version")


def kafka(ports: Ports) -> bool:
    # ApiVersions: size, key, version, correlation id, no client id. A broker answers it only
    # once it has recovered its logs and the controller has let it in.
    return bool(_reply(ports["kafka"], struct.pack(">ihhih", 10, 18, 0, 1, -1)))


def nimbus(ports: Ports) -> bool:
    cluster = _cluster(ports)
    return cluster is not None and any(each.isLeader for each in cluster.nimbuses)


def supervisor(ports: Ports) -> bool:
    """It listens, and Nimbus, unless that is down, knows of its slots."""
    try:
        socket.create_connection((HOST, ports["supervisor"]), _TIMEOUT_SECONDS).close()
    except OSError:
        return False
    cluster = _cluster(ports)
    return cluster is None or bool(cluster.supervisors)


def _reply(port: int, request: bytes) -> bytes:
    with suppress(OSError), socket.create_connection((HOST, port), _TIMEOUT_SECONDS) as connection:
        connection.sendall(request)
        return connection.recv(4096)
    return b""


def _cluster(ports: Ports) -> Any:
    with suppress(OSError, TException):
        client = make_client(
            Nimbus,
            HOST,
            ports["nimbus"],
            trans_factory=TFramedTransportFactory(),
            timeout=_TIMEOUT_SECONDS * 1000,
        )
        with closing(client):
            return client.getClusterInfo()
    return None

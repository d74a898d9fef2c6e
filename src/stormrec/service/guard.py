"""Who may ask what: API keys, and no requests from other sites' pages."""

import hashlib
import ipaddress
from collections.abc import Mapping
from enum import StrEnum
from functools import lru_cache
from urllib.parse import urlsplit

from stormrec.errors import SettingsError
from stormrec.service.refusal import Refusal

SHORTEST_KEY = 16


class Role(StrEnum):
    READ = "read"
    WRITE = "write"
    ADMIN = "admin"  # may also do what the others may

    @property
    def variable(self) -> str:
        return f"STORMREC_{self.name}_KEY"


class Guard:
    """With no key in `environment`, anyone on this machine may do anything."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        # By digest, so that the time that a lookup takes says nothing about a key.
        self._roles: dict[bytes, Role] = {}
        for role in Role:
            for key in environment.get(role.variable, "").replace(",", " ").split():
                if len(key) < SHORTEST_KEY or not key.isascii():
                    raise SettingsError(
                        f"A key in {role.variable} needs {SHORTEST_KEY} ASCII characters or more. "
                        "Make one with `openssl rand -hex 24`."
                    )
                if self._roles.setdefault(_digest(key.encode()), role) != role:
                    raise SettingsError(f"{role.variable} has another role's key. Give it its own.")

    def check_address(self, host: str) -> None:
        if not (self._roles or _is_loopback(host)):
            variables = ", ".join(role.variable for role in Role)
            raise SettingsError(
                f"Other machines could reach {host or 'that address'}, so it needs API keys. "
                f"Set any of {variables}."
            )

    def admit(self, headers: Mapping[bytes, bytes], needed: Role | None) -> None:
        host = headers.get(b"host", b"")
        # A site can point its own name at 127.0.0.1, and then be its own origin. It has no key.
        if not (self._roles or _names_loopback(host)):
            raise Refusal(403, "Without API keys, the Host must be localhost or its address.")
        if not needed:
            return
        if _is_cross_site(headers, host):
            raise Refusal(403, "Requests from another site's pages are refused.")
        if self._roles:
            self._check_key(headers, needed)

    def _check_key(self, headers: Mapping[bytes, bytes], needed: Role) -> None:
        scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
        key = bearer if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
        role = self._roles.get(_digest(key.strip()))
        if not role:
            challenge = ((b"www-authenticate", b"Bearer"),)
            raise Refusal(401, f"Send the {needed} key, as `Authorization: Bearer KEY`.", challenge)
        if role not in (needed, Role.ADMIN):
            raise Refusal(403, f"This needs the {needed} key, not the {role} key.")


def _is_cross_site(headers: Mapping[bytes, bytes], host: bytes) -> bool:
    """Browsers set these headers, and no page can change them. Other clients send neither."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != host


@lru_cache(64)
def _names_loopback(host: bytes) -> bool:
    try:
        return b"@" not in host and _is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    except ValueError:
        return False


def _is_loopback(name: str) -> bool:
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()

"""Reading bodies, within limits on each and on all of them together."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from stormrec.service import limits
from stormrec.service.refusal import Refusal, unavailable

Receive = Callable[[], Awaitable[dict[str, Any]]]

_MOST_HELD = 20 * limits.BODY_BYTES


class Uploads:
    def __init__(self) -> None:
        self._held = 0  # bytes of bodies that are not yet whole

    async def read(self, headers: Mapping[bytes, bytes], receive: Receive) -> bytes:
        if headers.get(b"content-encoding", b"identity") != b"identity":
            raise Refusal(400, "The body is compressed. Send it as it is.")
        _check_size(int(headers.get(b"content-length", 0)))
        parts, size, more = [], 0, True
        try:
            async with asyncio.timeout(limits.UPLOAD_SECONDS):
                while more:
                    message = await receive()
                    if message["type"] == "http.disconnect":  # half a body must not count
                        raise Refusal(400, "The connection closed before the body's end.")
                    parts.append(part := message.get("body", b""))
                    size, self._held = size + len(part), self._held + len(part)
                    _check_size(size)
                    if (more := message.get("more_body", False)) and self._held > _MOST_HELD:
                        raise unavailable("Too many large bodies are coming at once.")
        except TimeoutError:
            raise Refusal(408, f"The body took more than {limits.UPLOAD_SECONDS} s.") from None
        finally:
            self._held -= size
        return b"".join(parts)


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise Refusal(413, f"The body has more than {limits.BODY_BYTES:,} bytes. Send it in parts.")

"""How a request ends without an answer."""

from stormrec.errors import StormrecError

Headers = tuple[tuple[bytes, bytes], ...]


class Refusal(StormrecError):
    """The message names the cause and the cure."""

    def __init__(self, status: int, message: str, headers: Headers = ()) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def unavailable(message: object) -> Refusal:
    return Refusal(503, str(message), ((b"retry-after", b"1"),))

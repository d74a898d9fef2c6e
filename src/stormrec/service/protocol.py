"""uvicorn's fast parser would keep a request's line and headers however long they grew."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from stormrec.service import limits


class BoundedHead(HttpToolsProtocol):
    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        is_whole = self.cycle is not None and self.cycle.scope is self.scope
        self._head_bytes = 0 if is_whole else self._head_bytes + len(data)
        if self._head_bytes > limits.HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers have more than {limits.HEAD_BYTES:,} bytes.")

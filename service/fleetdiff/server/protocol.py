"""uvicorn's fast HTTP parser, with the limit on headers that it lacks."""

import orjson
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 64 * 1024
_DETAIL = orjson.dumps({"detail": f"the headers are larger than the limit of {MAX_HEADER_BYTES:,} bytes"})
_REFUSAL = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\n"
    b"Connection: close\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(_DETAIL), _DETAIL)
)


class BoundedProtocol(HttpToolsProtocol):
    # What the parser has been given since it last handed anything on: unfinished headers, or trailers.
    _held_bytes = 0

    def data_received(self, data: bytes) -> None:
        """The parser is never given more than the limit leaves room for, so the size of a read does not matter."""
        while data and not self.transport.is_closing():
            room = MAX_HEADER_BYTES - self._held_bytes
            piece, data = data[:room], data[room:]
            self._held_bytes += len(piece)
            super().data_received(piece)
            if self._held_bytes >= MAX_HEADER_BYTES:
                self._refuse()

    def on_headers_complete(self) -> None:
        self._held_bytes = 0
        # The start of a request that came in one piece with the end of the last was not counted above.
        fields = sum(len(name) + len(value) + len(b":\r\n") for name, value in self.headers)
        if len(self.url) + fields > MAX_HEADER_BYTES:
            self._refuse()
            raise ValueError("the headers are too large")  # stops the parser
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held_bytes = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            super().send_400_response(msg)

    def _refuse(self) -> None:
        if not self.transport.is_closing():
            self.transport.write(_REFUSAL)
            self.transport.close()

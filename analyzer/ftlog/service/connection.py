"""One client's connection. uvicorn would wait for a client without end, and take headers of any size."""

import asyncio
import json
import os
from collections import deque
from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

# What is under way when the server is told to stop gets this long to finish.
GRACE_SECONDS = 2
_MOST_HEADER_BYTES = 64 << 10
# Less of a body than this is no progress, or a byte now and then would keep a connection for ever.
_PROGRESS_BYTES = 1 << 10


class Connection(HttpToolsProtocol):
    """A client has a set time for its headers, for each further piece of its body, and for reading the answer."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._seconds = float(os.environ["FTLOG_CLIENT_SECONDS"])
        self._in_headers = False
        self._header_bytes = 0
        self._unanswered: deque[RequestResponseCycle] = deque()
        self._renew()
        self._timer = self.loop.call_later(self._seconds, self._watch)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        for cycle in self._unanswered:  # of several requests sent at once, uvicorn notifies only the last
            cycle.disconnected = True
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._in_headers:
            self._header_bytes += len(data)
        super().data_received(data)
        if self._in_headers and self._header_bytes > _MOST_HEADER_BYTES:
            self._refuse(HTTPStatus(431), f"the headers are over {_MOST_HEADER_BYTES >> 10} KiB")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_headers = True

    def on_headers_complete(self) -> None:
        self._in_headers, self._header_bytes = False, 0
        self._renew()
        super().on_headers_complete()
        self._unanswered.append(self.cycle)

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._body_bytes += len(body)
        if self._body_bytes >= _PROGRESS_BYTES:
            self._renew()

    def on_response_complete(self) -> None:
        self._renew()
        self._unanswered.popleft()
        super().on_response_complete()

    def shutdown(self) -> None:
        super().shutdown()
        self.loop.call_later(GRACE_SECONDS, self.transport.abort)

    def _renew(self) -> None:
        self._deadline = self.loop.time() + self._seconds
        self._body_bytes: int = 0

    def _watch(self) -> None:
        if self.loop.time() >= self._deadline:
            if self.transport.get_write_buffer_size():
                self.transport.abort()  # close() would wait for the client to read
            elif self._unanswered and not self._unanswered[0].more_body:
                self._renew()  # it is the client that waits
            elif self._unanswered or self._in_headers:
                self._refuse(HTTPStatus(408), f"the request stalled for {self._seconds:g} s; send it again")
            else:
                self.transport.close()
        self._timer = self.loop.call_later(max(self._deadline - self.loop.time(), 0.1), self._watch)

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        if not self.transport.is_closing():
            body = json.dumps({"schema": 1, "error": reason})
            headers = f"content-type: application/json\r\ncontent-length: {len(body)}\r\nconnection: close"
            self.transport.write(f"HTTP/1.1 {status.value} {status.phrase}\r\n{headers}\r\n\r\n{body}".encode())
            self.transport.close()

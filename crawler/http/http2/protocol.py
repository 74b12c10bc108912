"""HTTP/2 on a socket that is already open. The h2 library does the framing and keeps the protocol's state.

A connection carries one request at a time, as it does under HTTP/1.1. So a request that runs out of
time, or whose body is too large, can close its connection without harm to any other.
"""

import re
import socket
import ssl
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import DenialOfServiceError, InvalidBodyLengthError, ProtocolError
from h2.settings import SettingCodes, Settings
from urllib3 import HTTPHeaderDict

from crawler.errors import PageError
from crawler.http.deadlines import Deadline
from crawler.http.failures import headers_too_long
from crawler.http.headers import MAX_HEADER_BYTES, TOKEN
from crawler.reasons import Reason

# How much of a body a server may send before it hears from us. The protocol's default is 64 KiB.
WINDOW_BYTES = 4 * 1024 * 1024

_SETTINGS = {
    SettingCodes.ENABLE_PUSH: 0,
    SettingCodes.INITIAL_WINDOW_SIZE: WINDOW_BYTES,
    SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEADER_BYTES,
}
_FRAME_HEADER_BYTES = 9
_GOAWAY_TYPE = 7
# RFC 9113 defines the types up to this one. Higher ones are extensions, such as ALTSVC and ORIGIN.
_LAST_STANDARD_TYPE = 9
_RECEIVE_BYTES = 64 * 1024
# Other greenlets get a turn after this many frames.
_FRAMES_BETWEEN_YIELDS = 64
_STATUS = re.compile(r"[2-9][0-9][0-9]")
_NAME = re.compile(TOKEN)
_LINE_BREAK = re.compile(r"[\r\n\0]")


class Http1Required(ConnectionError):
    """The server has not acted on the request, and asks for it over HTTP/1.1."""


@dataclass(slots=True)
class _Stream:
    """One request, and what has arrived of its response."""

    id: int
    deadline: Deadline
    head: Iterable[tuple[bytes, bytes]] | None = None
    unread: bytearray = field(default_factory=bytearray)
    # The bytes that the server counts against the window until we say that they were read.
    unacknowledged: int = 0
    has_ended: bool = False
    # The error code with which the server abandoned it.
    reset_code: int | None = None


class Http2Client:
    def __init__(self, sock: socket.socket) -> None:
        self._sock = sock
        self._received = bytearray()
        self._frames_read = 0
        self._is_closing = False
        self._stream = _Stream(0, Deadline(0), has_ended=True)
        # h2 would refuse a whole response for one bad header, where the default downloader drops the header.
        config = H2Configuration(validate_inbound_headers=False, normalize_inbound_headers=False)
        self._h2 = H2Connection(config)
        self._h2.local_settings = Settings(initial_values=_SETTINGS)
        self._h2.decoder.max_header_list_size = MAX_HEADER_BYTES
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(WINDOW_BYTES)

    def send_request(
        self, method: str, target: str, headers: Mapping[bytes, bytes], body: bytes, deadline: Deadline
    ) -> None:
        """The names of the headers are in lower case. h2 drops those that only HTTP/1.1 has, except TE."""
        fields = [
            (b":method", method.encode()),
            (b":authority", headers[b"host"]),
            (b":scheme", b"https"),
            (b":path", target.encode()),
            *((name, value) for name, value in headers.items() if name != b"host" and name != b"te"),
        ]
        if b"trailers" in headers.get(b"te", b"").lower():
            fields.append((b"te", b"trailers"))
        self._sock.settimeout(None)
        self._stream = stream = _Stream(self._h2.get_next_available_stream_id(), deadline)
        try:
            self._h2.send_headers(stream.id, fields, end_stream=not body)
        except ProtocolError as error:
            raise ConnectionError(f"HTTP/2 did not allow the request: {error}") from None
        self._flush()
        self._send_body(memoryview(body))

    def read_head(self) -> tuple[int, HTTPHeaderDict]:
        """The status and the well-formed headers of the first response that is not interim."""
        while self._stream.head is None:
            self._wait_for_frame()
        status, headers = "", HTTPHeaderDict()
        for raw_name, raw_value in self._stream.head:
            name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1").strip(" \t")
            if name == ":status":
                status = value
            # HTTP/2 can carry a line break, which would start a new header in a WARC file.
            elif _NAME.fullmatch(name) and not _LINE_BREAK.search(value):
                headers.add(name, value)
        if not _STATUS.fullmatch(status):
            raise PageError(Reason.BAD_RESPONSE, "the HTTP/2 answer has no valid status")
        headers.discard("transfer-encoding")
        return int(status), headers

    def read_body(self, size: int) -> bytes:
        """At most `size` bytes of the body, and none only at its end."""
        stream = self._stream
        while not stream.unread and not stream.has_ended:
            self._acknowledge()
            self._wait_for_frame()
        data = bytes(stream.unread[:size])
        del stream.unread[:size]
        return data

    @property
    def is_body_fully_read(self) -> bool:
        return self._stream.has_ended and not self._stream.unread

    def is_reusable(self) -> bool:
        """Handle what came while the connection was idle, and say whether it can take another request."""
        try:
            self._sock.settimeout(0)
            for _ in range(_FRAMES_BETWEEN_YIELDS):
                self._handle(self._read_frame())
        except (BlockingIOError, ssl.SSLWantReadError):
            self._acknowledge()
            # The frame that ends the last stream may come some time after the last byte of its body.
            has_room = self._h2.open_outbound_streams < self._h2.remote_settings.max_concurrent_streams
            return has_room and not self._is_closing
        except (OSError, PageError):
            pass
        return False

    def _send_body(self, body: memoryview) -> None:
        """A server may answer or refuse before it has the whole body, and the rest is then not sent."""
        stream = self._stream
        while body and not stream.has_ended and stream.reset_code is None:
            size = min(self._h2.local_flow_control_window(stream.id), self._h2.max_outbound_frame_size)
            if size > 0:
                self._h2.send_data(stream.id, bytes(body[:size]), end_stream=size >= len(body))
                self._flush()
                body = body[size:]
            else:
                self._wait_for_frame()

    def _acknowledge(self) -> None:
        if size := self._stream.unacknowledged:
            self._stream.unacknowledged = 0
            self._h2.acknowledge_received_data(size, self._stream.id)

    def _flush(self) -> None:
        if data := self._h2.data_to_send():
            self._sock.sendall(data)

    def _wait_for_frame(self) -> None:
        if (code := self._stream.reset_code) is not None:
            raise _reset_error(code)
        self._frames_read += 1
        if self._frames_read % _FRAMES_BETWEEN_YIELDS == 0:
            # gevent switches greenlets only when a read must wait, which with a fast server is never.
            time.sleep(0)
        if self._stream.deadline.passed:
            raise TimeoutError
        # A server that has closed the connection may have sent its whole answer first.
        with suppress(OSError):
            self._flush()
        self._handle(self._read_frame())

    def _read_frame(self) -> bytes:
        self._receive(_FRAME_HEADER_BYTES)
        length = int.from_bytes(self._received[:3])
        if length > self._h2.max_inbound_frame_size:
            raise PageError(Reason.BAD_RESPONSE, "the answer is not valid HTTP/2: a frame is too long")
        self._receive(size := _FRAME_HEADER_BYTES + length)
        frame = bytes(self._received[:size])
        del self._received[:size]
        return frame

    def _receive(self, total: int) -> None:
        while len(self._received) < total:
            if not (data := self._sock.recv(_RECEIVE_BYTES)):
                raise ConnectionError("the server closed the connection without an answer")
            self._received += data

    def _handle(self, frame: bytes) -> None:
        if frame[3] > _LAST_STANDARD_TYPE:
            # We use no extension, so we must ignore them all (section 5.5). h2 raises KeyError for some.
            return
        if frame[3] == _GOAWAY_TYPE:
            self._note_goaway(frame[_FRAME_HEADER_BYTES:])
            return
        try:
            for event in self._h2.receive_data(frame):
                self._note(event)
        except DenialOfServiceError:
            raise headers_too_long() from None
        except (ProtocolError, ValueError) as error:
            if isinstance(error, InvalidBodyLengthError) and error.actual_length < error.expected_length:
                raise ConnectionError("the body is shorter than its Content-Length") from None
            raise PageError(Reason.BAD_RESPONSE, f"the answer is not valid HTTP/2: {error!s:.200}") from None

    def _note_goaway(self, payload: bytes) -> None:
        """GOAWAY is kept from h2, which would refuse all later frames; nginx sends a response after it."""
        self._is_closing = True
        last_stream_id, code = int.from_bytes(payload[:4]) & 0x7FFFFFFF, int.from_bytes(payload[4:8])
        if last_stream_id < self._stream.id:
            self._stream.reset_code = code or ErrorCodes.REFUSED_STREAM

    def _note(self, event: events.Event) -> None:
        stream = self._stream
        if getattr(event, "stream_id", None) != stream.id:
            return
        if isinstance(event, events.ResponseReceived):
            stream.head = event.headers
        elif isinstance(event, events.DataReceived):
            stream.unread += event.data
            stream.unacknowledged += event.flow_controlled_length
        elif isinstance(event, events.StreamEnded):
            stream.has_ended = True
        elif isinstance(event, events.StreamReset):
            stream.reset_code = event.error_code


def _reset_error(code: int) -> ConnectionError:
    name = next((known.name for known in ErrorCodes if known == code), code)
    kind = Http1Required if code == ErrorCodes.HTTP_1_1_REQUIRED else ConnectionError
    return kind(f"the server ended the request with the HTTP/2 error {name}")

"""Reading a response's body, if it is wanted, within the limits on size and time."""

import time
from contextlib import suppress
from enum import Enum, auto
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import urllib3

from crawler.errors import PageError
from crawler.http.compression import (
    allows_more_members,
    codings_of,
    decompress,
    has_several_members,
    max_compressed_size,
    whole_stream,
)
from crawler.http.deadlines import Deadline
from crawler.http.failures import too_large
from crawler.http.media import SNIFF_BYTES, media_type, needs_sniffing
from crawler.http.urllib3_internals import is_within_chunk, keep_connection, read_ignoring_length
from crawler.model.download import HttpRequest
from crawler.model.memory_budget import LARGE_BYTES, MemoryBudget
from crawler.options import MB, Options
from crawler.reasons import Reason

# The limits for the body of a redirect or an error. Reading a short one keeps the connection usable.
OPTIONAL_BODY_BYTES = 64 * 1024
OPTIONAL_BODY_SECONDS = 1.0
# A larger body waits on disk, so that a hundred endless bodies at once do not fill the memory.
IN_MEMORY_BYTES = 1024 * 1024
# After this long without a byte, a compressed body is checked for having ended despite its Content-Length.
SILENCE_SECONDS = 2.0
# As urllib3 numbers it. HTTP/2 marks the end of every body, and allows no wrong Content-Length.
HTTP2_VERSION = 20

# A large body that has arrived stays on disk while other pages hold this much.
_BODIES_IN_MEMORY = MemoryBudget(32_000_000)
_READ_BYTES = 256 * 1024
_READS_BETWEEN_YIELDS = 64


class Body(NamedTuple):
    # It is decoded, or None if it was not downloaded.
    content: bytes | None
    media_type: str
    is_cut_off: bool = False


def read_body(
    response: urllib3.HTTPResponse, request: HttpRequest, options: Options, deadline: Deadline
) -> Body:
    content_type = response.headers.get("content-type")
    succeeded = 200 <= response.status < 300
    codings, limit = codings_of(response.headers), request.max_body_bytes or int(options.max_body_mb * MB)
    # Only a compressed body can turn out longer than its Content-Length.
    is_small = not codings and 0 < (response.length_remaining or 0) <= IN_MEMORY_BYTES
    spool: IO[bytes] = BytesIO() if is_small else SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
    with spool:
        if codings and response.length_remaining and response.version != HTTP2_VERSION:
            reader: _BodyReader = _CompressedBodyReader(response, codings, spool, deadline, limit)
        else:
            reader = _BodyReader(response, codings, spool, deadline, limit)
        if not succeeded and response.status not in options.parse_status:
            body = reader.read_optional()
            return Body(body, media_type(content_type, body or b""))
        if succeeded and request.wants:
            start = reader.read_truncated(SNIFF_BYTES) if needs_sniffing(content_type) else b""
            kind = media_type(content_type, start)
            if not request.wants(kind):
                return Body(None, kind)
        try:
            size = request.truncate_at
            body = reader.read_whole(limit) if size is None else reader.read_truncated(size)
        except PageError as error:
            if not (request.allows_cut_off and error.reason == Reason.CUT_OFF):
                raise
            body = reader.received_so_far(limit)
            return Body(body, media_type(content_type, body), is_cut_off=True)
    return Body(body, media_type(content_type, body))


class _BodyReader:
    """Collects the bytes as they were sent and then decodes them, so a wrong Content-Encoding shows."""

    def __init__(
        self,
        response: urllib3.HTTPResponse,
        codings: list[str],
        spool: IO[bytes],
        deadline: Deadline,
        max_size: int,
    ) -> None:
        self._response = response
        self._codings = codings
        self._spool = spool
        self._deadline = deadline
        self._max_size = max_size
        self._ended = False

    def read_whole(self, limit: int) -> bytes:
        wire_limit = self._wire_limit(limit)
        if not self._codings and self._spool.tell() + (self._response.length_remaining or 0) > limit:
            raise too_large(limit)
        self._receive(wire_limit + 1)
        if self._spool.tell() > wire_limit:
            raise too_large(limit)
        body = self._decode_when_there_is_room(limit + 1)
        if len(body) > limit:
            del body  # The traceback would otherwise keep it in memory.
            raise too_large(limit)
        if len(body) >= LARGE_BYTES:
            _BODIES_IN_MEMORY.hold(len(body))
        return body

    def _decode_when_there_is_room(self, size: int) -> bytes:
        # Only decoding shows whether a short compressed body is a large one.
        if self._spool.tell() < LARGE_BYTES:
            body = self._decode(min(size, LARGE_BYTES))
            if len(body) < LARGE_BYTES:
                return body
            del body
        _BODIES_IN_MEMORY.wait_for_room()
        return self._decode(size)

    def read_truncated(self, size: int) -> bytes:
        self._receive(self._wire_limit(size))
        return self._decode(size)

    def received_so_far(self, limit: int) -> bytes:
        """What can be decoded of a body that has broken off."""
        body = self._received()
        if body and self._codings:
            body, _ = decompress(body, self._codings, limit, complete=False)
        if len(body) > limit:
            raise too_large(limit)
        return body

    def read_optional(self) -> bytes | None:
        """Read the body of a redirect or an error. A fault in it must not lose the status and headers."""
        connection = self._response.connection
        if 300 <= self._response.status < 400 and connection and connection.is_closed:
            return None  # A redirect's body is read only to keep the connection.
        self._deadline.shorten_to(OPTIONAL_BODY_SECONDS)
        with suppress(PageError, OSError):
            return self.read_whole(OPTIONAL_BODY_BYTES)
        return None

    def _wire_limit(self, limit: int) -> int:
        return max_compressed_size(limit) if self._codings else limit

    def _receive(self, total: int) -> None:
        """Read until `total` bytes have been received in all, or the body ends."""
        reads = 0
        while self._spool.tell() < total and not self._ended:
            if (reads := reads + 1) % _READS_BETWEEN_YIELDS == 0:
                # gevent switches greenlets only when a read must wait, which with a fast server is never.
                time.sleep(0)
            try:
                self._receive_piece()
            except (urllib3.exceptions.HTTPError, OverflowError):
                if not self._lacks_only_its_end_mark():
                    raise self._broke_off() from None
                self._ended = True
                return
            # A socket that the deadline has shut down looks like the end of the body.
            if self._deadline.passed:
                raise TimeoutError

    def _receive_piece(self) -> None:
        piece = self._response.read1(_READ_BYTES, decode_content=False)
        self._spool.write(piece)
        self._ended = not piece or self._response.length_remaining == 0

    def _lacks_only_its_end_mark(self) -> bool:
        """Some servers never send the last, empty chunk. A compressed stream marks its own end."""
        if not self._codings or self._response.length_remaining or is_within_chunk(self._response):
            return False
        received = self._received()
        is_whole = whole_stream(received, self._codings[-1], self._max_size) is not None
        return is_whole and not has_several_members(received, self._max_size)

    def _broke_off(self) -> PageError:
        return _cut_off(f"the body broke off after {self._spool.tell():,} bytes")

    def _received(self) -> bytes:
        self._spool.seek(0)
        return self._spool.read()

    def _decode(self, size: int) -> bytes:
        """Return the first `size` decoded bytes, or the whole body if it is shorter."""
        body = self._received()
        if body and self._codings:
            response = self._response
            end_is_marked = (
                response.chunked or response.length_remaining is not None or response.version == HTTP2_VERSION
            )
            body, is_whole = decompress(body, self._codings, size - 1, complete=end_is_marked and self._ended)
            if len(body) < size and not (is_whole and self._ended):
                raise _cut_off("the compressed body stops short")
        return body[:size]


class _Progress(Enum):
    """What the bytes of a compressed body say about its end."""

    UNFINISHED = auto()
    # One whole stream has arrived, but another member could follow it.
    PROBABLY_FINISHED = auto()
    FINISHED = auto()


class _CompressedBodyReader(_BodyReader):
    """For a compressed body with a Content-Length, which some servers work out before they compress.

    Where the two disagree, the end of the compressed stream is the end of the body.
    """

    def __init__(
        self,
        response: urllib3.HTTPResponse,
        codings: list[str],
        spool: IO[bytes],
        deadline: Deadline,
        max_size: int,
    ) -> None:
        super().__init__(response, codings, spool, deadline, max_size)
        self._length = response.length_remaining or 0
        self._is_past_length = False
        # How many bytes there were when the stream was last checked for its end.
        self._checked_at = 0
        self._progress = _Progress.UNFINISHED

    def _receive_piece(self) -> None:
        size = _READ_BYTES if self._is_past_length else min(_READ_BYTES, self._length - self._spool.tell())
        seconds = min(SILENCE_SECONDS, self._deadline.remaining() / 2)
        try:
            piece = read_ignoring_length(self._response, size, seconds)
        except OSError:
            piece = b""
        if piece:
            self._spool.write(piece)
            self._ended = self._spool.tell() == self._length
        elif self._has_whole_stream(can_wait=piece is None and not self._is_past_length):
            self._ended = True
        # Silence is waited out only while Content-Length promises more.
        elif piece is not None or self._is_past_length:
            raise self._broke_off()

    def _has_whole_stream(self, *, can_wait: bool) -> bool:
        if self._checked_at != self._spool.tell():
            self._checked_at, self._progress = self._spool.tell(), self._check_progress()
        if self._progress is _Progress.PROBABLY_FINISHED:
            # A slow server may only be pausing between two members, so it gets nearly all the time there is.
            return not can_wait or self._deadline.remaining() < SILENCE_SECONDS
        return self._progress is _Progress.FINISHED

    def _check_progress(self) -> _Progress:
        received = self._received()
        body = whole_stream(received, self._codings[-1], self._max_size)
        if body is None:
            return _Progress.UNFINISHED
        ends_document = body[-100:].rstrip().lower().endswith(b"</html>")
        if len(body) == self._length or ends_document or not allows_more_members(received):
            return _Progress.FINISHED
        if has_several_members(received, self._max_size):
            return _Progress.UNFINISHED
        return _Progress.PROBABLY_FINISHED

    def _decode(self, size: int) -> bytes:
        try:
            body = super()._decode(size)
        except PageError as error:
            if error.reason != Reason.CUT_OFF or self._spool.tell() != self._length:
                raise
            self._is_past_length, self._ended = True, False
            self._receive(self._wire_limit(size))
            return super()._decode(size)
        if len(body) < size and self._spool.tell() == self._length:
            keep_connection(self._response)
        return body


def _cut_off(detail: str) -> PageError:
    return PageError(Reason.CUT_OFF, detail, retryable=True)

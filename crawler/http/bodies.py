"""Reading a response's body, if it is wanted, within the limits on size and time."""

import time
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import IO

import urllib3

from crawler.errors import PageError
from crawler.http.compression import codings_of, decompress, max_compressed_size
from crawler.http.deadlines import Deadline
from crawler.http.media import SNIFF_BYTES, media_type, needs_sniffing
from crawler.model.download import HttpRequest
from crawler.options import MB, Options
from crawler.reasons import Reason

# The limits for the body of a redirect or an error. Reading a short one keeps the connection usable.
OPTIONAL_BODY_BYTES = 64 * 1024
OPTIONAL_BODY_SECONDS = 1.0
# A larger body waits on disk, so that a hundred endless bodies at once do not fill the memory.
IN_MEMORY_BYTES = 1024 * 1024

_READ_BYTES = 256 * 1024
_READS_BETWEEN_YIELDS = 64


def read_body(
    response: urllib3.HTTPResponse, request: HttpRequest, options: Options, deadline: Deadline
) -> tuple[bytes | None, str]:
    """Return the decoded body, or None if it was not downloaded, and its media type."""
    content_type = response.headers.get("content-type")
    succeeded = 200 <= response.status < 300
    with SpooledTemporaryFile(IN_MEMORY_BYTES) as spool:
        reader = _BodyReader(response, spool, deadline)
        if not succeeded and response.status not in options.parse_status:
            body = reader.read_optional()
            return body, media_type(content_type, body or b"")
        if succeeded and request.wants:
            start = reader.read_truncated(SNIFF_BYTES) if needs_sniffing(content_type) else b""
            kind = media_type(content_type, start)
            if not request.wants(kind):
                return None, kind
        if request.truncate_at is None:
            body = reader.read_whole(int(options.max_body_mb * MB))
        else:
            body = reader.read_truncated(request.truncate_at)
    return body, media_type(content_type, body)


class _BodyReader:
    """Collects the bytes as they were sent and then decodes them, so a wrong Content-Encoding shows."""

    def __init__(self, response: urllib3.HTTPResponse, spool: IO[bytes], deadline: Deadline) -> None:
        self._response = response
        self._codings = codings_of(response.headers)
        self._spool = spool
        self._deadline = deadline
        self._ended = False

    def read_whole(self, limit: int) -> bytes:
        wire_limit = self._wire_limit(limit)
        if self._spool.tell() + (self._response.length_remaining or 0) > wire_limit:
            raise _too_large(limit)
        self._receive(wire_limit + 1)
        if self._spool.tell() > wire_limit:
            raise _too_large(limit)
        body = self._decode(limit + 1)
        if len(body) > limit:
            del body  # The traceback would otherwise keep it in memory.
            raise _too_large(limit)
        return body

    def read_truncated(self, size: int) -> bytes:
        self._receive(self._wire_limit(size))
        return self._decode(size)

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
                piece = self._response.read1(_READ_BYTES, decode_content=False)
            except (urllib3.exceptions.HTTPError, OverflowError):
                raise _cut_off(f"the body broke off after {self._spool.tell():,} bytes") from None
            # A socket that the deadline has shut down looks like the end of the body.
            if self._deadline.passed:
                raise TimeoutError
            self._spool.write(piece)
            self._ended = not piece or self._response.length_remaining == 0

    def _decode(self, size: int) -> bytes:
        """Return the first `size` decoded bytes, or the whole body if it is shorter."""
        self._spool.seek(0)
        body = self._spool.read()
        if body and self._codings:
            end_is_marked = self._response.chunked or self._response.length_remaining is not None
            body, is_whole = decompress(body, self._codings, size - 1, complete=end_is_marked and self._ended)
            if len(body) < size and not (is_whole and self._ended):
                raise _cut_off("the compressed body stops short")
        return body[:size]


def _too_large(limit: int) -> PageError:
    return PageError(
        Reason.TOO_LARGE, f"the body is larger than {limit / MB:g} MB; --max-body-mb raises the limit"
    )


def _cut_off(detail: str) -> PageError:
    return PageError(Reason.CUT_OFF, detail, retryable=True)

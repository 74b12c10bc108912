"""Reading a response's body, if it is wanted, within the limits on size and time."""

import http.client
import time
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import IO

from crawler.errors import PageError
from crawler.http.compression import decompress, is_compressed
from crawler.http.deadlines import Deadline
from crawler.http.media import media_type, needs_sniffing
from crawler.http.replies import Reply
from crawler.model.messages import HttpRequest
from crawler.options import MB, Options
from crawler.reasons import Reason

# What the body of a redirect or an error may cost. Reading a short one keeps the connection usable.
ASIDE_BYTES = 64 * 1024
ASIDE_SECONDS = 1.0
# More than this waits on disk, so that a hundred endless bodies at once do not fill the memory.
IN_MEMORY_BYTES = 1 << 20
SNIFF_BYTES = 1445  # as the MIME Sniffing standard has it

_READ_BYTES = 256 * 1024
_READS_PER_TURN = 64


def read_body(
    reply: Reply, fetch: HttpRequest, options: Options, deadline: Deadline
) -> tuple[bytes | None, str]:
    """The decoded body, or None if it was not downloaded, and its media type."""
    content_type = reply.fields.get("content-type")
    succeeded = 200 <= reply.status < 300
    with SpooledTemporaryFile(IN_MEMORY_BYTES) as spool:
        download = _Download(reply, spool, deadline)
        if not succeeded and reply.status not in options.parse_status:
            body = download.aside()
            return body, media_type(content_type, (body or b"")[:SNIFF_BYTES])
        if succeeded and fetch.wants:
            kind = media_type(content_type, download.start() if needs_sniffing(content_type) else b"")
            if not fetch.wants(kind):
                return None, kind
        if fetch.truncate_at is None:
            body = download.whole(int(options.max_body_mb * MB))
        else:
            body = download.truncated(fetch.truncate_at)
    return body, media_type(content_type, body[:SNIFF_BYTES])


class _Download:
    def __init__(self, reply: Reply, spool: IO[bytes], deadline: Deadline) -> None:
        self._reply = reply
        self._spool = spool
        self._deadline = deadline
        self._size = 0
        self._ended = False

    def start(self) -> bytes:
        """Enough of the decoded body to tell its type."""
        wanted = SNIFF_BYTES
        while True:
            self._receive(wanted)
            start, _ = self._decoded(SNIFF_BYTES)
            if len(start) >= SNIFF_BYTES or self._ended or self._size > IN_MEMORY_BYTES:
                return start[:SNIFF_BYTES]
            wanted = self._size * 2

    def whole(self, limit: int) -> bytes:
        most = self._on_the_wire(limit)
        if self._size + (self._reply.length or 0) > most:
            raise _too_large(limit)
        self._receive(most + 1)
        if self._size > most:
            raise _too_large(limit)
        body, is_whole = self._decoded(limit)
        if len(body) > limit:
            del body  # or the traceback would keep it alive
            raise _too_large(limit)
        if not is_whole:
            raise _cut_off("the compressed body stops short")
        return body

    def truncated(self, limit: int) -> bytes:
        self._receive(self._on_the_wire(limit))
        body, is_whole = self._decoded(limit)
        if len(body) < limit and not (is_whole and self._ended):
            raise _cut_off("the compressed body stops short")
        return body[:limit]

    def aside(self) -> bytes | None:
        """A body that nothing depends on: no fault in it may cost the status and headers."""
        if self._reply.will_close and 300 <= self._reply.status < 400:
            return None
        self._deadline.shorten(ASIDE_SECONDS)
        with suppress(PageError, OSError):
            return self.whole(ASIDE_BYTES)
        return None

    def _on_the_wire(self, limit: int) -> int:
        # Compression makes some data a little longer, and zstd gives nothing out before a block's end.
        return limit + limit // 100 + 132 * 1024 if is_compressed(self._reply.codings) else limit

    def _receive(self, size: int) -> None:
        """Read until this much has come in all, or the body ends."""
        reply = self._reply
        if reply.lengths_disagree:
            raise PageError(Reason.BAD_RESPONSE, "the Content-Length headers disagree")
        reads = 0
        while self._size < size and not self._ended:
            if (reads := reads + 1) % _READS_PER_TURN == 0:
                # gevent switches only when a read must wait, which with a fast server is never.
                time.sleep(0)
            try:
                piece = reply.read1(_READ_BYTES)
            except (OSError, http.client.HTTPException, OverflowError):
                raise _cut_off(f"the body broke off after {self._size:,} bytes") from None
            # To a reader, the watchdog's shutting of the socket looks like the end of the body.
            self._deadline.left()
            self._size += self._spool.write(piece)
            if not piece and reply.length:
                raise _cut_off(f"the body ended after {self._size:,} of {self._size + reply.length:,} bytes")
            if not piece or reply.length == 0:
                self._ended = True
                reply.read_to_end = True

    def _decoded(self, limit: int) -> tuple[bytes, bool]:
        self._spool.seek(0)
        data = self._spool.read()
        if not data or not self._reply.codings:
            return data, True
        return decompress(data, self._reply.codings, limit, framed=self._reply.framed and self._ended)


def _too_large(limit: int) -> PageError:
    return PageError(
        Reason.TOO_LARGE, f"the body is larger than {limit / MB:g} MB; --max-body-mb raises the limit"
    )


def _cut_off(detail: str) -> PageError:
    return PageError(Reason.CUT_OFF, detail, retryable=True)

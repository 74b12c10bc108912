"""The head of a response, read as forgivingly as a browser reads it.

The standard library loses every header after a malformed one, refuses more than 100, takes
"103 Early Hints" for the answer, and spends more time in its e-mail parser than on all the rest.
"""

import http.client
import re
from collections.abc import Iterator

from urllib3 import HTTPHeaderDict

from crawler.errors import PageError
from crawler.reasons import Reason

MAX_HEAD_BYTES = 256 * 1024
TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

_STATUS_LINE = re.compile(r"\s*HTTP/(\d(?:\.\d)?)[ \t]+([1-9]\d\d)(?!\d)", re.ASCII | re.IGNORECASE)
_LENGTH = re.compile(r"\d{1,18}", re.ASCII)


class Reply(http.client.HTTPResponse):
    """A response whose body has yet to be read. The standard library still undoes its framing."""

    fields: HTTPHeaderDict
    # Every Content-Encoding and Transfer-Encoding but "chunked", in the order they were applied.
    codings: list[str]
    lengths_disagree = False
    read_to_end = False
    _method: str | None

    def begin(self) -> None:
        lines = self._lines()
        while True:
            version = self._read_status_line(lines)
            self.fields = _read_fields(lines)
            if self.status >= 200 or self.status == 101:
                break
        transfer = self._tokens("transfer-encoding")
        self.codings = [name for name in self._tokens("content-encoding") + transfer if name != "chunked"]
        self.chunked, self.chunk_left, self.length = "chunked" in transfer, None, None
        if self.status in (101, 204, 304) or self._method == "HEAD":
            self.chunked, self.length = False, 0
        elif not self.chunked:
            lengths = {int(text) for text in self._tokens("content-length") if _LENGTH.fullmatch(text)}
            self.lengths_disagree = len(lengths) > 1
            self.length = lengths.pop() if len(lengths) == 1 else None
        connection = self._tokens("connection")
        persists = "keep-alive" in connection if version == "1.0" else "close" not in connection
        self.will_close = not (persists and self.framed) or self.status == 101

    @property
    def framed(self) -> bool:
        """Whether the body's end is marked, and not just the end of the connection."""
        return self.chunked or self.length is not None

    def _lines(self) -> Iterator[str]:
        room = MAX_HEAD_BYTES
        while (line := self.fp.readline(room)).endswith(b"\n"):
            room -= len(line)
            yield line.decode("latin-1").rstrip("\r\n")
        if len(line) == room:
            raise PageError(Reason.BAD_RESPONSE, f"the headers are longer than {MAX_HEAD_BYTES // 1024} KiB")
        if room < MAX_HEAD_BYTES:
            raise PageError(Reason.CUT_OFF, "the connection ended within the headers", retryable=True)
        if line and not b"HTTP/".startswith(line[:5]):
            raise _not_http(line.decode("latin-1"))
        raise http.client.RemoteDisconnected("the server closed the connection without an answer")

    def _read_status_line(self, lines: Iterator[str]) -> str:
        line = next(line for line in lines if line)
        match = _STATUS_LINE.match(line.removeprefix("\xef\xbb\xbf"))
        if not match:
            raise _not_http(line)
        self.status = int(match[2])
        return match[1]

    def _tokens(self, name: str) -> list[str]:
        values = self.fields.getlist(name)
        return [token.strip().lower() for value in values for token in value.split(",")]

    def _read_and_discard_trailer(self) -> None:
        # The inherited method would read an endless trailer for ever.
        room = MAX_HEAD_BYTES
        while (line := self.fp.readline(room)).strip():
            room -= len(line)
        self.will_close = self.will_close or not line


def _read_fields(lines: Iterator[str]) -> HTTPHeaderDict:
    unfolded: list[str] = []
    while line := next(lines):
        if line[0] in " \t" and unfolded:
            unfolded[-1] += " " + line.lstrip(" \t")
        else:
            unfolded.append(line)
    fields = HTTPHeaderDict()
    for line in unfolded:
        name, colon, value = line.partition(":")
        if colon and TOKEN.fullmatch(name := name.strip(" \t")):
            fields.add(name, value.replace("\r", " ").replace("\0", " ").strip(" \t"))
    return fields


def _not_http(line: str) -> PageError:
    return PageError(Reason.BAD_RESPONSE, f"the answer is not HTTP; it begins {line[:40]!a}")

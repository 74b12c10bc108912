"""Reading a response's status and headers as tolerantly as a browser does.

http.client, which does this for urllib3, takes "103 Early Hints" for the final response, loses every
header after a malformed one, and refuses more than 100 headers. Filtering its input would cure those,
but its email parser would then add a quarter to the CPU time of a fetch.
"""

import http.client
import io
import re

from crawler.errors import PageError
from crawler.reasons import Reason

MAX_HEADER_BYTES = 256 * 1024
# The syntax of a method or a header's name.
TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

_STATUS_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*HTTP/(\d(?:\.\d)?)[ \t]+([1-9]\d\d)(?!\d)", re.IGNORECASE)
# A well-formed header, with any continuation lines.
_HEADER = re.compile(rf"\n({TOKEN.pattern})[ \t]*:(.*(?:\n[ \t].*)*)", re.ASCII)


class TolerantResponse(http.client.HTTPResponse):
    """Picks out the well-formed headers. urllib3 then unfolds them and interprets Content-Length."""

    def begin(self) -> None:
        version, self.status, head = _read_final_head(self.fp)
        self.version, self.reason = 10 if version == b"1.0" else 11, ""
        self.msg = self.headers = http.client.HTTPMessage()
        framing = {"connection": "", "transfer-encoding": ""}
        for name, value in _HEADER.findall(head.decode("latin-1")):
            self.msg.set_raw(name, value.strip(" \t\r"))
            if name.lower() in framing:
                framing[name.lower()] += value.lower()
        self.chunk_left = None
        self.chunked = "chunked" in framing["transfer-encoding"] and self.status not in (204, 304)
        connection = framing["connection"]
        self.will_close = "keep-alive" not in connection if self.version == 10 else "close" in connection


def _read_final_head(socket_file: io.BufferedReader) -> tuple[bytes, int, bytes]:
    """Return the HTTP version, the status and all the lines of the first response that is not interim."""
    lines: list[bytes] = []
    allowance = MAX_HEADER_BYTES
    while (line := socket_file.readline(allowance)).endswith(b"\n"):
        allowance -= len(line)
        if line not in (b"\r\n", b"\n"):
            if not lines:
                version, status = _parse_status_line(line)
            lines.append(line)
        elif lines and (status >= 200 or status == 101):
            return version, status, b"".join(lines)
        else:
            lines.clear()
    if len(line) == allowance:
        raise PageError(Reason.BAD_RESPONSE, f"the headers are longer than {MAX_HEADER_BYTES // 1024} KiB")
    if allowance < MAX_HEADER_BYTES:
        raise PageError(Reason.CUT_OFF, "the connection ended within the headers", retryable=True)
    if not b"HTTP/".startswith(line[:5]):
        raise _not_http(line)
    raise http.client.RemoteDisconnected("the server closed the connection without an answer")


def _parse_status_line(line: bytes) -> tuple[bytes, int]:
    if match := _STATUS_LINE.match(line):
        return match[1], int(match[2])
    raise _not_http(line)


def _not_http(line: bytes) -> PageError:
    start = line.decode("latin-1").rstrip("\r\n")[:40]
    return PageError(Reason.BAD_RESPONSE, f"the answer is not HTTP; it begins {start!a}")

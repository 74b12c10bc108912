"""The archive as WARC 1.1."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from http.client import responses as PHRASES
from io import BytesIO
from typing import IO, Any

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawler.model.capture import Capture
from crawler.model.urls import origin_of, path_of
from crawler.version import VERSION

# Bodies are kept decoded, so these would describe bytes that are not in the record.
_FRAMING = frozenset({"content-encoding", "content-length", "transfer-encoding"})
# A site may hand out or echo a credential in a header of any name; these are the names that say so.
_SECRET = re.compile(r"cookie|authoriz|authentication|token|secret|session|passw|[cx]srf|key$", re.IGNORECASE)


class _Head(StatusAndHeaders):  # type: ignore[misc]
    def to_ascii_bytes(self, filter_func: Any = None) -> bytes:
        """The server's own bytes. warcio would percent-encode any that are not ASCII."""
        return str(self.to_str(filter_func)).encode("latin-1", "replace") + b"\r\n"


def write_warc(output: IO[bytes], responses: Callable[[], Iterator[Capture]], *, compress: bool) -> int:
    writer = WARCWriter(output, gzip=compress, warc_version="1.1")
    about = {"software": f"crawlery/{VERSION}", "format": "WARC File Format 1.1"}
    writer.write_record(writer.create_warc_record("", "warcinfo", **_fields(about)))
    count = 0
    for capture in responses():
        count += 1
        # A DOM was never on the wire, so it is not passed off as a response.
        if capture.rendered and capture.status == 200:
            writer.write_record(_record(writer, capture, "resource", capture.body()))
        else:
            writer.write_request_response_pair(_request(writer, capture), _response(writer, capture))
    return count


def _fields(fields: dict[str, str]) -> dict[str, Any]:
    text = "".join(f"{name}: {value}\r\n" for name, value in fields.items()).encode()
    return {"payload": BytesIO(text), "length": len(text), "warc_content_type": "application/warc-fields"}


def _response(writer: WARCWriter, capture: Capture) -> Any:
    status, body = capture.status or 0, capture.body()
    headers = [(n, v) for n, v in capture.headers if n.lower() not in _FRAMING and not _SECRET.search(n)]
    head = _Head(
        f"{status} {PHRASES.get(status, 'Unknown')}",
        [*headers, ("Content-Length", str(len(body)))],
        "HTTP/1.1",
    )
    record = _record(writer, capture, "response", body, head)
    if capture.digest is None:
        record.rec_headers.add_header("WARC-Truncated", "unspecified")
    return record


def _request(writer: WARCWriter, capture: Capture) -> Any:
    """Only the method and the URL: the headers and the body that were sent are not kept."""
    host = origin_of(capture.url).partition("//")[2]
    head = _Head(f"{capture.method} {path_of(capture.url)} HTTP/1.1", [("Host", host)], is_http_request=True)
    return _record(writer, capture, "request", b"", head)


def _record(writer: WARCWriter, capture: Capture, kind: str, body: bytes, head: _Head | None = None) -> Any:
    date = datetime.fromtimestamp(capture.fetched_at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return writer.create_warc_record(
        capture.url,
        kind,
        payload=BytesIO(body),
        length=len(body),
        warc_content_type="" if head else capture.media_type,
        warc_headers_dict={"WARC-Date": date},
        http_headers=head,
    )

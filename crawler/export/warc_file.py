"""WARC 1.1, which holds the archived responses instead of items."""

from datetime import UTC, datetime
from http.client import responses as PHRASES
from io import BytesIO
from typing import IO, Any

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawler.export.source import Source
from crawler.http.headers import FRAMING_HEADERS, is_secret_header
from crawler.model.capture import Capture
from crawler.model.urls import origin_of, path_of
from crawler.version import VERSION


class _HttpHead(StatusAndHeaders):  # type: ignore[misc]
    def to_ascii_bytes(self, filter_func: Any = None) -> bytes:
        """Keep the server's own bytes. warcio would percent-encode any that are not ASCII."""
        return str(self.to_str(filter_func)).encode("latin-1", "replace") + b"\r\n"


def write(output: IO[bytes], source: Source, *, compress: bool = False) -> None:
    """With `compress`, each record is compressed separately, so that a reader can seek to one."""
    writer = WARCWriter(output, gzip=compress, warc_version="1.1")
    about = {"software": f"crawlery/{VERSION}", "format": "WARC File Format 1.1"}
    writer.write_record(writer.create_warcinfo_record(filename="", info=about))
    for capture in source.responses():
        # The server never sent the DOM that a browser rendered, so that is a resource and not a response.
        if capture.rendered and capture.status == 200:
            writer.write_record(_record(writer, capture, "resource", capture.body()))
        else:
            writer.write_request_response_pair(_request(writer, capture), _response(writer, capture))


def _response(writer: WARCWriter, capture: Capture) -> Any:
    status, body = capture.status or 0, capture.body()
    headers = [
        (name, value)
        for name, value in capture.headers
        if name.lower() not in FRAMING_HEADERS and not is_secret_header(name)
    ]
    head = _HttpHead(
        f"{status} {PHRASES.get(status, 'Unknown')}",
        [*headers, ("Content-Length", str(len(body)))],
        "HTTP/1.1",
    )
    record = _record(writer, capture, "response", body, head)
    if capture.digest is None:
        record.rec_headers.add_header("WARC-Truncated", "unspecified")
    return record


def _request(writer: WARCWriter, capture: Capture) -> Any:
    """The record has only the method and the URL, because the archive keeps nothing else of a request."""
    host = origin_of(capture.url).partition("//")[2]
    head = _HttpHead(
        f"{capture.method} {path_of(capture.url)} HTTP/1.1", [("Host", host)], is_http_request=True
    )
    return _record(writer, capture, "request", b"", head)


def _content_type(capture: Capture) -> str:
    """With the charset, since a DOM is stored as UTF-8 whatever its own <meta> says."""
    sent = (value for name, value in capture.headers if name.lower() == "content-type")
    return next(sent, capture.media_type)


def _record(
    writer: WARCWriter, capture: Capture, kind: str, body: bytes, head: _HttpHead | None = None
) -> Any:
    date = datetime.fromtimestamp(capture.fetched_at, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return writer.create_warc_record(
        capture.url,
        kind,
        payload=BytesIO(body),
        length=len(body),
        warc_content_type="" if head else _content_type(capture),
        warc_headers_dict={"WARC-Date": date},
        http_headers=head,
    )

"""From a response to what the archive keeps of it, and back."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from urllib3 import HTTPHeaderDict

from crawler.frontier.entries import QueuedRequest
from crawler.model.capture import Capture, pack_body
from crawler.model.messages import Response
from crawler.model.request import hash64
from crawler.model.urls import canonical

_NOT_KEPT = frozenset({"set-cookie", "set-cookie2", "authentication-info", "authorization", "cookie"})
# A 304 may renew any stored header but those that describe the stored body (RFC 9111, section 3.2).
_OF_THE_BODY = frozenset({"content-encoding", "content-length", "content-type", "transfer-encoding"})
# A seed's headers are not needed again. Its body and arguments are, but may hold secrets.
_SEED_PARTS = ("parser", "priority", "method", "key", "render", "wait_for", "bare")
WITHHELD = "withheld"


def asking(entry: QueuedRequest) -> Capture:
    """A request as the archive knows it, with no answer yet."""
    request, rendered = entry.request, entry.queue == "render"
    head = f"{request.method} {canonical(entry.url)} {rendered}\n".encode()
    key = hash64(head + (request.body or b""))
    seed = None
    if entry.role == "seed" and entry.parent is None:
        seed = {name: value for name, value in entry.extras.items() if name in _SEED_PARTS}
        if request.body or request.arguments:
            seed[WITHHELD] = True
    return Capture(
        entry.id,
        key,
        entry.url,
        request.method,
        depth=entry.depth,
        redirects=len(entry.chain),
        rendered=rendered,
        seed=seed,
    )


def answered(asked: Capture, response: Response, cookies: list[str]) -> Capture:
    digest, packed = pack_body(response.body) if response.downloaded else (None, b"")
    return replace(
        asked,
        status=response.status,
        headers=[[name, value] for name, value in response.headers.items() if name.lower() not in _NOT_KEPT],
        media_type=response.media_type,
        cookies=cookies,
        digest=digest,
        packed=packed,
    )


def response_in(capture: Capture, url: str, wants: Callable[[str], bool] | None) -> Response:
    """As a fetch would give it: the body of a success comes only if it is wanted."""
    assert capture.status is not None
    is_unwanted = 200 <= capture.status < 300 and wants is not None and not wants(capture.media_type)
    downloaded = capture.digest is not None and not is_unwanted
    body = capture.body() if downloaded else b""
    return Response(url, capture.status, _headers(capture), body, capture.media_type, 0.0, downloaded)


def conditions(stored: Capture, sending: Mapping[str, str]) -> dict[str, str]:
    """The headers that ask for a page only if it differs from `stored`, where that is safe."""
    if any(name == "Range" or name.startswith("If-") for name in sending):
        return {}
    # A 304 need not set the session cookie that a stored form's token goes with.
    held = {pair.partition("=")[0].strip() for pair in sending.get("Cookie", "").split(";")}
    if not held.issuperset(stored.cookies):
        return {}
    headers, found = _headers(stored), {}
    if etags := headers.getlist("ETag"):
        found["If-None-Match"] = etags[0]
    # A page that was changed in the second of its fetch may have changed again within it.
    if (dates := headers.getlist("Last-Modified")) and dates[0] != headers.get("Date"):
        found["If-Modified-Since"] = dates[0]
    return found


def renewed(stored: Capture, unchanged: Response, wants: Callable[[str], bool] | None) -> Response:
    """The response that a 304 stands for."""
    response = response_in(stored, unchanged.url, wants)
    news = [(name, value) for name, value in unchanged.headers.items() if name.lower() not in _OF_THE_BODY]
    for name, _ in news:
        response.headers.discard(name)
    response.headers.extend(news)
    return replace(response, seconds=unchanged.seconds)


def _headers(capture: Capture) -> HTTPHeaderDict:
    return HTTPHeaderDict([(name, value) for name, value in capture.headers])

"""Turning each outcome into a capture for the archive, and a capture back into a response."""

import json
from collections.abc import Callable
from dataclasses import replace

from urllib3 import HTTPHeaderDict

from crawler.features.archive.renderings import decode_rendering, encode_rendering, headers_to_keep
from crawler.features.archive.secret_headers import SecretHeaders
from crawler.frontier.identity import LATEST_IDENTITY, IdentityRules
from crawler.frontier.protocol import Claim, Outcome
from crawler.model.capture import Capture, pack_body, zstd
from crawler.model.download import Response, Skipped
from crawler.model.parsers import BROWSER_SETTINGS
from crawler.model.queued_request import QueuedRequest
from crawler.model.request import Request, hash64

# These are the parts of a seed that are kept. Of its headers, a reparse needs only those that select the
# content. It would need the body and the arguments, but those may hold secrets, so the archive only notes
# under `WITHHELD` that there were some.
_SEED_PARTS = ("parser", "priority", "method", "key", "bare", "session", *BROWSER_SETTINGS)
WITHHELD = "withheld"


def blank_capture(queued: QueuedRequest, identity: IdentityRules = LATEST_IDENTITY) -> Capture:
    """A capture that describes the request and has no response yet. The archive is searched with it."""
    request, rendered = queued.request, queued.is_rendered
    seed = None
    if queued.role == "seed" and queued.parent is None:
        seed = {name: value for name, value in queued.extras.items() if name in _SEED_PARTS}
        if headers := identity.selecting_headers(request):
            seed["headers"] = headers
        if request.body or request.arguments:
            seed[WITHHELD] = True
    return Capture(
        queued.id,
        capture_key(request_for_key(queued), rendered, identity),
        queued.url,
        request.method,
        depth=queued.depth,
        redirects=len(queued.chain),
        rendered=rendered,
        seed=seed,
    )


def request_for_key(queued: QueuedRequest) -> Request:
    """A reparse cannot repeat the body of a form that a script posted, since the archive lacks it."""
    request = queued.request
    is_from_script = queued.script_referer is not None or queued.chain_method == "GET"
    return request.replace(body=b"") if queued.chain_id and request.is_form and is_from_script else request


def capture_key(request: Request, rendered: bool, identity: IdentityRules = LATEST_IDENTITY) -> int:
    session = f" {request.session}" if request.session else ""
    actions = f" {json.dumps(request.actions())}" if request.actions() else ""
    head = f"{request.method} {identity.key(request.url)} {rendered}{session}{actions}\n"
    return hash64(head.encode() + (request.body or b""))


def capture_of(claim: Claim, outcome: Outcome, identity: IdentityRules) -> Capture:
    capture = replace(
        blank_capture(claim.queued, identity),
        fetched_at=claim.started_at,
        status=outcome.record.status,
        had_cookies=bool(claim.jar) or None,
        sitemaps=None if claim.sitemaps is None else list(claim.sitemaps),
    )
    response, error = outcome.download.response, outcome.download.error
    if response is None:
        assert error
        state = "skipped" if isinstance(error, Skipped) else "failed"
        return replace(capture, problem=[state, error.reason, error.detail])
    response = SecretHeaders(outcome.output).withheld_from(response)
    digest, packed = pack_body(response.body) if response.downloaded else (None, b"")
    if response.rendering:
        rendering_digest, packed_rendering = pack_body(encode_rendering(response.rendering))
        capture = replace(capture, rendering_digest=rendering_digest, packed_rendering=packed_rendering)
    return replace(
        capture,
        headers=headers_to_keep(response),
        media_type=response.media_type,
        cookies=sorted(outcome.download.cookie_names),
        digest=digest,
        variant=response.variant,
        packed=packed,
    )


def stored_response(capture: Capture, url: str, wants: Callable[[str], bool] | None) -> Response:
    """The response as a download would give it: a 2xx has a body only if `wants` accepts its type."""
    assert capture.status is not None
    is_unwanted = 200 <= capture.status < 300 and wants is not None and not wants(capture.media_type)
    downloaded = capture.digest is not None and not is_unwanted
    has_rendering = downloaded and capture.rendering_digest
    return Response(
        url,
        capture.status,
        stored_headers(capture),
        capture.body() if downloaded else b"",
        capture.media_type,
        downloaded=downloaded,
        stored_cookie_names=capture.cookies,
        rendering=decode_rendering(zstd.decompress(capture.packed_rendering)) if has_rendering else None,
    )


def stored_headers(capture: Capture) -> HTTPHeaderDict:
    return HTTPHeaderDict([(name, value) for name, value in capture.headers])

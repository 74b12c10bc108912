"""The stored form of what a browser brings back besides the DOM: replies, frames and a screenshot."""

import json
from base64 import b64decode, b64encode
from hashlib import sha256
from typing import Any

from urllib3 import HTTPHeaderDict

from crawler.model.download import Rendering, Response
from crawler.model.rendering import PostedForm

_SECRET_HEADERS = frozenset({"set-cookie", "set-cookie2", "authentication-info", "authorization", "cookie"})


def headers_to_keep(response: Response) -> list[list[str]]:
    return [[name, value] for name, value in response.headers.items() if name.lower() not in _SECRET_HEADERS]


def encode_rendering(rendering: Rendering) -> bytes:
    stored: dict[str, object] = {
        "responses": list(map(_encode_response, rendering.responses)),
        "frames": list(map(_encode_response, rendering.frames)),
        "screenshot": b64encode(rendering.screenshot).decode() if rendering.screenshot else None,
        "cut_short": rendering.cut_short,
        "failed_load": rendering.failed_load,
        "final_url": rendering.final_url,
    }
    if form := rendering.form:
        # The body may hold a login. Its hash is enough for a reparse to tell one form from another.
        stored["form"] = [dict(form.headers), sha256(form.body).hexdigest()]
    return json.dumps(stored).encode()


def decode_rendering(data: bytes) -> Rendering:
    stored = json.loads(data)
    form = stored.get("form")
    return Rendering(
        [_decode_response(*values) for values in stored["responses"]],
        [_decode_response(*values) for values in stored["frames"]],
        b64decode(stored["screenshot"]) if stored["screenshot"] else None,
        stored["cut_short"],
        stored["failed_load"],
        stored["final_url"],
        PostedForm(form[0], form[1].encode()) if form else None,
    )


def _encode_response(response: Response) -> list[object]:
    # Latin-1 keeps every byte, and unlike Base64 it leaves text as easy to compress as it was.
    body = response.body.decode("latin-1")
    return [response.url, response.status, headers_to_keep(response), body, response.media_type]


def _decode_response(url: str, status: int, headers: Any, body: str, media_type: str) -> Response:
    return Response(url, status, HTTPHeaderDict(headers), body.encode("latin-1"), media_type)

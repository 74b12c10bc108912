"""Keeping the credentials in a response's headers out of the archive, unless a reparse needs them."""

import json
from dataclasses import replace
from functools import cached_property
from urllib.parse import unquote

from urllib3 import HTTPHeaderDict

from crawler.http.headers import is_secret_header
from crawler.model.capture import Capture
from crawler.model.download import Response
from crawler.spiders.spider import SpiderOutput

# The name stays with this value, so that a parser which passes the header on to its requests still runs.
WITHHELD_VALUE = "[withheld]"


class SecretHeaders:
    """The rule for one page, which depends on what its parser made of it."""

    def __init__(self, output: SpiderOutput) -> None:
        self._output = output

    def withheld_from(self, response: Response) -> Response:
        """A copy without their values, in the replies and the frames of a rendered page too."""
        if rendering := response.rendering:
            replies = list(map(self.withheld_from, rendering.responses))
            frames = list(map(self.withheld_from, rendering.frames))
            response = replace(response, rendering=replace(rendering, responses=replies, frames=frames))
        if not any(map(is_secret_header, response.headers)):
            return response
        headers = [
            (name, WITHHELD_VALUE if self._must_withhold(name, value) else value)
            for name, value in response.headers.items()
        ]
        return replace(response, headers=HTTPHeaderDict(headers))

    def _must_withhold(self, name: str, value: str) -> bool:
        if not is_secret_header(name):
            return False
        if "cookie" in name.lower():
            return True
        # A reparse finds a form by its body, which may hold a CSRF token. Such a token alone is no login.
        if "srf" in name.lower() and value in self._request_bodies:
            return False
        # The result store has the value anyway if it is in an item or a URL, and a reparse then needs it.
        as_json = json.dumps(value, ensure_ascii=False)[1:-1]
        return not (any(as_json in item for item in self._output.items) or value in self._urls)

    @cached_property
    def _urls(self) -> str:
        return _as_sent_and_unescaped(
            [*self._output.urls, *(request.url for request in self._output.requests)]
        )

    @cached_property
    def _request_bodies(self) -> str:
        bodies = [request.body.decode("latin-1") for request in self._output.requests if request.body]
        return _as_sent_and_unescaped(bodies)


def has_withheld_value(capture: Capture) -> bool:
    return any(value == WITHHELD_VALUE for _, value in capture.headers)


def _as_sent_and_unescaped(texts: list[str]) -> str:
    joined = "\n".join(texts)
    return f"{joined}\n{unquote(joined)}"

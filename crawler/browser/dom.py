"""Reading and working a tab's DOM, with the functions in the folder `scripts`."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

from playwright.async_api import CDPSession, Error
from urllib3 import HTTPHeaderDict

from crawler.errors import PageError
from crawler.model.download import Response
from crawler.model.routes import route_in
from crawler.model.urls import resolve
from crawler.reasons import Reason

HTML_TYPE = "text/html; charset=utf-8"
# These files define what the scripts share. They run once in each document.
_LIBRARY = ("find_all", "views", "kept_page", "by_position", "after_click", "screen", "scrolling")


class Dom:
    """One frame's document. The scripts run in an isolated world, whose functions the page cannot replace."""

    def __init__(self, session: CDPSession, frame_id: str) -> None:
        self._session = session
        self._frame_id = frame_id
        self._world_id: int | None = None

    def forget_document(self) -> None:
        """Call this after a navigation, which ends the isolated world."""
        self._world_id = None

    async def call(self, script: str, *arguments: object) -> Any:
        if self._world_id is None:
            world = await self._session.send("Page.createIsolatedWorld", {"frameId": self._frame_id})
            self._world_id = world["executionContextId"]
            await self._evaluate("\n".join(script_source(f"lib/{name}") for name in _LIBRARY))
        return await self._evaluate(f"({script_source(script)})(...{json.dumps(arguments)})")

    async def _evaluate(self, expression: str) -> Any:
        parameters = {"contextId": self._world_id, "returnByValue": True, "awaitPromise": True}
        reply = await self._session.send("Runtime.evaluate", {"expression": expression, **parameters})
        if "exceptionDetails" in reply:
            problem = reply["result"].get("description", "")
            if "call stack" in problem:
                raise PageError(Reason.MARKUP_TOO_COMPLEX, "the rendered page is nested too deeply")
            raise RuntimeError(problem)
        return reply["result"].get("value")

    async def html(self, limit: int, fetched_url: str | None = None) -> bytes:
        html = await self.call("snapshot", limit, fetched_url)
        if html is None or len(body := str(html).encode(errors="replace")) > limit:
            raise PageError(Reason.TOO_LARGE, "the rendered page is larger than --max-body-mb allows")
        return body

    async def frames(self, limit: int, page_url: str) -> list[Response]:
        """The DOM of each frame that has loaded. Together they may have `limit` bytes."""
        frames = []
        for frame in _descendants((await self._session.send("Page.getFrameTree"))["frameTree"]):
            if "unreachableUrl" in frame or not frame["url"]:
                continue
            # The frame may be removed meanwhile.
            with suppress(Error):
                body = await Dom(self._session, frame["id"]).html(limit)
                limit -= len(body)
                # A frame that has no URL of its own, such as a srcdoc, resolves links as its page does.
                url = resolve(frame["url"])
                url = url + route_in(frame.get("urlFragment", "")) if url else page_url
                frames.append(
                    Response(url, 200, HTTPHeaderDict({"Content-Type": HTML_TYPE}), body, "text/html")
                )
        return frames


def _descendants(tree: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for child in tree.get("childFrames", ()):
        yield child["frame"]
        yield from _descendants(child)


@cache
def script_source(script: str) -> str:
    return (files(__package__) / "scripts" / f"{script}.js").read_text()

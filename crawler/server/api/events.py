"""Following a run as server-sent events."""

import json
from collections.abc import AsyncIterator
from typing import Annotated

import anyio
from anyio import to_thread
from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event

from crawler.errors import CrawleryError, Forbidden
from crawler.server.calls import TheBackend, TheCaller, TheKeys
from crawler.service.paging.following import Follower, Update

router = APIRouter(tags=["Results"])

_POLL_SECONDS = 0.5
# The second header keeps nginx from holding events back.
_HEADERS = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}


@router.get(
    "/crawls/{name}/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}}
)
async def events(
    backend: TheBackend,
    caller: TheCaller,
    keys: TheKeys,
    name: str,
    items: Annotated[bool, Query(description="Also send each item.")] = False,
    last_event_id: Annotated[str | None, Header(max_length=500)] = None,
) -> Response:
    """The latest run's `status` as it changes, each `item`, and last `end` with the status, or else `error`.

    A client that connects again with Last-Event-ID gets the items after that one.
    """
    follower = Follower(backend.cluster, name, last_event_id, with_items=items)

    def poll() -> Update:
        if not keys.caller_with_id(caller.id):
            raise Forbidden("the key has been revoked")
        return follower.poll()

    async def stream(update: Update) -> AsyncIterator[bytes]:
        while True:
            yield _events_of(update) or KEEPALIVE_COMMENT
            if update.has_ended:
                return
            await anyio.sleep(0 if update.items else _POLL_SECONDS)
            try:
                update = await to_thread.run_sync(poll)
            except CrawleryError as error:
                yield format_sse_event(event="error", data_str=json.dumps({"error": str(error)}))
                return

    return StreamingResponse(stream(await to_thread.run_sync(poll)), headers=_HEADERS)


def _events_of(update: Update) -> bytes:
    found = [format_sse_event(event="item", data_str=text, id=cursor) for text, cursor in update.items]
    if update.status:
        found.append(
            format_sse_event(
                event="end" if update.has_ended else "status", data_str=json.dumps(update.status)
            )
        )
    return b"".join(found)

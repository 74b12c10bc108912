"""All of the console's routes."""

from pathlib import PurePosixPath

from fastapi import APIRouter, Response

from crawler.errors import NotFound
from crawler.server.console import (
    changes,
    crawls,
    form,
    health,
    items,
    picker,
    problems,
    run,
    settings,
    sign_in,
)
from crawler.server.console.rendering import STATIC_FILES

router = APIRouter(include_in_schema=False)
for screen in (sign_in, crawls, form, picker, run, items, problems, changes, health, settings):
    router.include_router(screen.router)

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@router.get("/static/{file}")
async def static_file(file: str) -> Response:
    if file not in STATIC_FILES:
        raise NotFound("there is no such file")
    # Its URL changes with its content.
    headers = {"Cache-Control": "private, max-age=31536000, immutable"}
    return Response(
        STATIC_FILES[file], headers=headers, media_type=_TYPES.get(PurePosixPath(file).suffix, "text/plain")
    )

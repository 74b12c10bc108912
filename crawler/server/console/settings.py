"""The workers, the checks of `doctor`, and the keys."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from crawler.server.api.keys import WantedKey
from crawler.server.calls import TheCaller, TheKeys
from crawler.server.console.calls import TheConsole
from crawler.server.console.rendering import go_to, path_to, render
from crawler.service.callers.keys import DEFAULT_MAX_CRAWLS, DEFAULT_MAX_PAGES
from crawler.wording import format_address

router = APIRouter(prefix="/settings")

_FLOWER_PORT = 5555


@router.get("")
def settings_screen(request: Request, console: TheConsole, caller: TheCaller, keys: TheKeys) -> Response:
    usual_flower = f"http://{format_address(request.url.hostname or 'localhost', _FLOWER_PORT)}/"
    return render(
        request,
        "settings.html",
        workers=console.workers(),
        diagnoses=console.diagnoses(caller) if caller.is_operator else [],
        keys=keys.listed(caller) if caller.is_operator else [],
        flower_url=request.app.state.flower_url or usual_flower,
        default_max_pages=DEFAULT_MAX_PAGES,
        default_max_crawls=DEFAULT_MAX_CRAWLS,
        new_key=None,
    )


@router.post("/keys")
def make_key(
    request: Request, caller: TheCaller, keys: TheKeys, body: Annotated[WantedKey, Form()]
) -> Response:
    _, key = keys.create(caller, **dict(body))
    return render(
        request,
        "keys.html",
        keys=keys.listed(caller),
        default_max_pages=DEFAULT_MAX_PAGES,
        default_max_crawls=DEFAULT_MAX_CRAWLS,
        new_key=key,
    )


@router.post("/keys/{id}/revoke")
def revoke(request: Request, caller: TheCaller, keys: TheKeys, id: str) -> Response:
    keys.revoke(caller, id)
    return go_to(request, path_to("settings"), "The key is revoked.")

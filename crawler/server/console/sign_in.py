"""Signing a browser in and out. These routes need no key."""

import re
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Form, Request, Response

from crawler.server.calls import TheKeys
from crawler.server.console.rendering import go_to, render, wants_page
from crawler.server.sessions import SESSION_COOKIE
from crawler.service.callers.keys import SESSION_SECONDS, Keys

router = APIRouter(prefix="/sign-in")

# Anyone can call these routes, so they must not be able to take the threads of the others.
_THREADS = CapacityLimiter(2)
# A browser takes "//host" and "/\host" for another site.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


@router.get("")
async def sign_in_by_link(request: Request, keys: TheKeys, key: str = "", next: str = "") -> Response:
    return await _sign_in(request, keys, key, next)


@router.post("")
async def sign_in_by_form(
    request: Request, keys: TheKeys, key: Annotated[str, Form()] = "", next: str = ""
) -> Response:
    return await _sign_in(request, keys, key, next)


@router.delete("")
async def sign_out(request: Request) -> Response:
    response = go_to(request, "/sign-in")
    response.delete_cookie(SESSION_COOKIE)
    return response


async def _sign_in(request: Request, keys: Keys, key: str, next: str) -> Response:
    caller = await to_thread.run_sync(keys.caller_with, key.strip(), limiter=_THREADS) if key else None
    if not caller:
        return render(
            request, "sign_in.html", 200 if wants_page(request) else 401, is_refused=bool(key), next=next
        )
    response = go_to(request, next if _OWN_PATH.fullmatch(next) else "/")
    is_secure = request.url.scheme == "https"
    response.set_cookie(
        SESSION_COOKIE, keys.new_session(caller), SESSION_SECONDS, secure=is_secure, httponly=True
    )
    return response

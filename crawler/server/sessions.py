"""A browser's session: the cookie that signs it in, and the token against request forgery."""

from starlette.requests import HTTPConnection

from crawler.service.callers.keys import Keys

SESSION_COOKIE = "crawlery_session"
CSRF_HEADER = "X-CSRF-Token"


def csrf_token(request: HTTPConnection, keys: Keys) -> str:
    return keys.signature("csrf", request.cookies.get(SESSION_COOKIE, ""))


def has_csrf_token(request: HTTPConnection, keys: Keys) -> bool:
    return keys.is_signed(
        "csrf", request.cookies.get(SESSION_COOKIE, ""), request.headers.get(CSRF_HEADER, "")
    )

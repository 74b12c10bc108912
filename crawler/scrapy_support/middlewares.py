"""The two downloader middlewares that stand in for Scrapy's own, whose state Crawlery keeps in Redis."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.errors import PageError
from crawler.reasons import http_reason


@dataclass
class Attempt:
    """One try at a download."""

    is_last: bool
    # The Cookie header that Crawlery's jar gives.
    cookies: str
    # Why the download itself failed.
    error: PageError | None = None
    # Set by `Cookies`, unless the request or the project keeps out of the jar.
    uses_jar: bool = False
    # The request's own cookies, as the values of Set-Cookie headers.
    new_cookies: list[str] = field(default_factory=list)


current_attempt: ContextVar[Attempt] = ContextVar("current_attempt")


class TryAgain(BaseException):
    """This passes every other middleware, as the request that Scrapy's RetryMiddleware returns does."""

    def __init__(self, error: PageError) -> None:
        self.error = error


class Retries:
    """Has Celery retry the task, after a back-off. The last try goes on to the spider, as under Scrapy."""

    def __init__(self, statuses: set[int]) -> None:
        self._statuses = statuses

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(set(map(int, crawler.settings.getlist("RETRY_HTTP_CODES"))))

    def process_response(self, request: Request, response: Response) -> Response:
        if response.status in self._statuses and not current_attempt.get().is_last:
            raise TryAgain(PageError(http_reason(response.status), status=response.status, retryable=True))
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        attempt = current_attempt.get()
        if attempt.error and attempt.error.retryable and not attempt.is_last:
            raise TryAgain(attempt.error)


class Cookies:
    def process_request(self, request: Request) -> None:
        if request.meta.get("dont_merge_cookies"):
            return
        attempt = current_attempt.get()
        attempt.uses_jar = True
        given: Any = request.cookies
        own = (
            [{"name": name, "value": value} for name, value in given.items()]
            if isinstance(given, Mapping)
            else given
        )
        pairs = dict(part.strip().partition("=")[::2] for part in attempt.cookies.split(";") if part.strip())
        for cookie in own:
            name, value = _text(cookie["name"]), _text(cookie["value"])
            pairs[name] = value
            attributes = [f"{key}={_text(cookie[key])}" for key in ("domain", "path") if cookie.get(key)]
            attempt.new_cookies.append("; ".join([f"{name}={value}", *attributes]))
        # Scrapy drops a Cookie header that the request was given.
        request.headers.pop("Cookie", None)
        if pairs:
            request.headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in pairs.items()).encode(
                "latin-1"
            )


def _text(value: object) -> str:
    """As in a header, the bytes are read as Latin-1."""
    return (value if isinstance(value, bytes) else str(value).encode()).decode("latin-1")

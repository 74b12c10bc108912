"""scrapy-playwright's requests, and those of a crawl with --render, on Crawlery's own browser."""

import inspect
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import scrapy

from crawler.errors import PageError
from crawler.http.cookie_jar import update_jar
from crawler.http.cookies import received_cookies
from crawler.model.cookie import Cookie
from crawler.model.download import HttpRequest, Response
from crawler.model.rendering import Actions
from crawler.options import Options
from crawler.reasons import Reason


class BrowserContexts:
    """Each page gets a new context, so the cookies of scrapy-playwright's named ones are kept here."""

    def __init__(self) -> None:
        self._jars: defaultdict[str, dict[str, Cookie]] = defaultdict(dict)

    def _jar_of(self, request: scrapy.Request) -> dict[str, Cookie]:
        return self._jars[request.meta.get("playwright_context") or "default"]

    def cookies_for(self, request: scrapy.Request) -> list[Cookie]:
        return list(self._jar_of(request).values())

    def keep_cookies(self, request: scrapy.Request, response: Response) -> None:
        now = time.time()
        update_jar(self._jar_of(request), [*received_cookies(response, now), *response.browser_cookies], now)


def page_methods(request: scrapy.Request) -> list[Any]:
    """What a request asks scrapy-playwright to do on its page."""
    methods = request.meta.get("playwright_page_methods") or ()
    return [
        one for one in (methods.values() if isinstance(methods, dict) else methods) if hasattr(one, "method")
    ]


def for_browser(
    outgoing: HttpRequest, request: scrapy.Request, options: Options, describe: Callable[[BaseException], str]
) -> HttpRequest:
    methods = page_methods(request)
    act = partial(_call_page_methods, methods, describe) if methods else None
    return replace(outgoing, render=True, actions=Actions(act, options.scroll, options.click))


async def _call_page_methods(methods: list[Any], describe: Callable[[BaseException], str], page: Any) -> None:
    try:
        for one in methods:
            function = partial(one.method, page) if callable(one.method) else getattr(page, one.method)
            result = function(*one.args, **one.kwargs)
            one.result = await result if inspect.isawaitable(result) else result
            await page.wait_for_load_state()
    except Exception as error:
        raise PageError(Reason.PARSER_ERROR, f"a page method failed: {describe(error)}") from error

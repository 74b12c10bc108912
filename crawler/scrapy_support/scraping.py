"""One page's callback or errback, through Scrapy's spider middlewares."""

import inspect
import json
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import scrapy
from scrapy import signals
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.spidermiddlewares.httperror import HttpError
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.spider import iterate_spider_output
from twisted.python.failure import Failure

from crawler.errors import PageError, UsageError
from crawler.model.download import Skipped
from crawler.model.request import Request
from crawler.options import Options
from crawler.reasons import Reason, http_reason
from crawler.scrapy_support import media
from crawler.scrapy_support.downloading import Downloaded
from crawler.scrapy_support.engine import EngineCalls, ScrapyParts, engine_calls
from crawler.scrapy_support.inspection import UNSUPPORTED_META
from crawler.scrapy_support.items import exported
from crawler.scrapy_support.requests import Requests
from crawler.scrapy_support.stats import Changes
from crawler.scrapy_support.values import ValueCodec
from crawler.spiders.spider import LAST_STEP_ATTACHMENT, SpiderOutput, check_link_count

# A start item travels in the meta of a request that needs no network.
START_ITEM_KEY = "crawlery_start_item"


@dataclass(frozen=True)
class Tools:
    """What every page of one spider shares."""

    parts: ScrapyParts
    values: ValueCodec
    requests: Requests
    media: media.MediaRequests
    has_last_step: bool
    # Gives an error on one line, with the line of the user's code.
    describe: Callable[[BaseException], str]
    # Takes what is unsupported, the spider's line and some advice.
    warn_once: Callable[[str, str, str], None]


class FailedWithOutput(PageError):
    """Scrapy keeps what a callback yielded before it failed, and what an errback yields."""

    output: SpiderOutput


@dataclass
class Scraping:
    tools: Tools
    parent: Request
    options: Options
    stats: Changes
    _items: list[str] = field(default_factory=list)
    _attached: dict[str, Any] = field(default_factory=dict)
    _files: dict[str, bytes] = field(default_factory=dict)
    _calls: EngineCalls = field(default_factory=EngineCalls)
    # The spider's line for each request that a generator has yielded, by the request's id.
    _lines: dict[int, str] = field(default_factory=dict)
    # Why the page counts as failed.
    _error: PageError | None = None

    async def run(self, downloaded: Downloaded) -> SpiderOutput:
        """Raises FailedWithOutput or Skipped."""
        engine_calls.set(self._calls)
        request, result, parts = downloaded.request, downloaded.result, self.tools.parts
        try:
            if isinstance(result, scrapy.Request):
                self._calls.requests.append(result)
            elif isinstance(result, Failure):
                self._error = downloaded.error or self._from_exception(result.value, request)
                if request.errback:
                    await self._collect(await self._call_spider(result, request))
            elif media.MEDIA_KEY in request.meta:
                self._attached["media"], self._files = media.saved(result)
            elif START_ITEM_KEY in request.meta:
                self._add_item(request.meta[START_ITEM_KEY])
            else:
                await self._collect(
                    await parts.callbacks.scrape_response_async(self._call_spider, result, request)
                )
        except CloseSpider as error:
            self._calls.close_reason = error.reason or "cancelled"
        except Exception as error:
            self._note_spider_error(error, result)
        output = self._output(
            is_redirect=isinstance(result, scrapy.Request)
            and result.meta.get("redirect_times", 0) > request.meta.get("redirect_times", 0)
        )
        if isinstance(self._error, Skipped) and not (output.items or output.requests):
            raise self._error
        if error_ := self._error:
            failed = FailedWithOutput(error_.reason, error_.detail, status=error_.status)
            failed.output = output
            raise failed
        return output

    def _from_exception(self, error: Any, request: scrapy.Request) -> PageError:
        if isinstance(error, HttpError):
            return PageError(http_reason(error.response.status), status=error.response.status)
        if isinstance(error, IgnoreRequest) and "max redirections" in str(error):
            return PageError(Reason.TOO_MANY_REDIRECTS, "more than REDIRECT_MAX_TIMES in a row")
        if isinstance(error, IgnoreRequest):
            return Skipped(Reason.DECLINED, f"a middleware ignored it: {error}".removesuffix(": "))
        return (
            error
            if isinstance(error, PageError)
            else PageError(Reason.PARSER_ERROR, self.tools.describe(error))
        )

    def _note_spider_error(self, error: Exception, result: Any) -> None:
        if isinstance(result, Failure) and error is result.value:
            return
        self._error = (
            error
            if isinstance(error, PageError)
            else PageError(Reason.PARSER_ERROR, self.tools.describe(error))
        )
        crawler = self.tools.parts.crawler
        crawler.signals.send_catch_log(
            signals.spider_error, failure=Failure(error), response=result, spider=crawler.spider
        )
        crawler.stats.inc_value("spider_exceptions/count")
        crawler.stats.inc_value(f"spider_exceptions/{type(error).__name__}")

    async def _call_spider(self, result: Any, request: scrapy.Request) -> Any:
        if isinstance(result, Failure):
            self._error = self._error or self._from_exception(result.value, request)
            result.request = request  # type: ignore[attr-defined]
            if not request.errback:
                result.raiseException()
            output = request.errback(result)
            if isinstance(output, Failure):
                output.raiseException()
        else:
            callback = result.request.callback or self.tools.parts.spider._parse
            output = callback(result, **result.request.cb_kwargs)
        return await ensure_awaitable(
            iterate_spider_output(self._noting_lines(output) if inspect.isgenerator(output) else output)
        )

    def _noting_lines(self, generator: Any) -> Iterator[Any]:
        file = generator.gi_code.co_filename.rpartition("/")[2]
        for value in generator:
            self._lines[id(value)] = f"{file} line {generator.gi_frame.f_lineno}"
            yield value

    async def _collect(self, output: Any) -> None:
        async for value in output if isinstance(output, AsyncIterator) else as_async_generator(output):
            if isinstance(value, scrapy.Request):
                self._calls.requests.append(value)
                check_link_count(len(self._calls.requests), self.options)
            elif value is not None:
                self._add_item(value)

    def _add_item(self, item: Any) -> None:
        tools = self.tools
        if not tools.has_last_step:
            self._items.append(exported(item, tools.parts.crawler.settings, self.options))
            return
        self._attached.setdefault("items", []).append(tools.values.encode(item))
        self._calls.requests += tools.media.of(item)
        # This stands for the item until the pipelines have run. They may be what makes it fit for JSON.
        try:
            self._items.append(exported(item, tools.parts.crawler.settings, self.options))
        except TypeError:
            self._items.append("{}")

    def _output(self, is_redirect: bool) -> SpiderOutput:
        requests, declined = [], []
        for position, request in enumerate(self._calls.requests):
            try:
                ours = schedule(
                    self.tools, request, f"{self.parent.fingerprint()} {position}", self._line_of(request)
                )
            except UsageError as error:
                self._error = PageError(Reason.PARSER_ERROR, f"{self._line_of(request)}: {error}")
            else:
                requests += [ours] if ours else []
                declined += [] if ours else [request.url]
        attached = self._attached | (
            {"close_reason": self._calls.close_reason} if self._calls.close_reason else {}
        )
        return SpiderOutput(
            self._items,
            requests,
            files=self._files,
            declined=declined,
            attachments={
                LAST_STEP_ATTACHMENT: json.dumps(attached | {"stats": self.tools.values.encode(self.stats)})
            }
            if self.tools.has_last_step
            else {},
            is_redirect=is_redirect and bool(requests),
            closes_run=bool(self._calls.close_reason),
        )

    def _line_of(self, request: scrapy.Request) -> str:
        return self._lines.get(id(request)) or f"{self.parent.parser}()"


def schedule(tools: Tools, request: scrapy.Request, place: str, line: str) -> Request | None:
    """Our request for Scrapy's. None if a signal's handler, such as the offsite rule, refuses it."""
    crawler = tools.parts.crawler
    answers = crawler.signals.send_catch_log(
        signals.request_scheduled, request=request, spider=crawler.spider, dont_log=IgnoreRequest
    )
    if any(isinstance(answer, Failure) and answer.check(IgnoreRequest) for _, answer in answers):
        return None
    meta = request.meta
    for key in UNSUPPORTED_META.keys() & meta.keys():
        # Scrapy's own middleware sets the default timeout, which a redirect then copies.
        if meta[key] and (
            key != "download_timeout" or meta[key] != crawler.settings.getfloat("DOWNLOAD_TIMEOUT")
        ):
            tools.warn_once(f'meta["{key}"]', line, UNSUPPORTED_META[key])
    # A file and a page at the same URL are different requests.
    return tools.requests.to_ours(request, place, "file" if media.MEDIA_KEY in meta else "")

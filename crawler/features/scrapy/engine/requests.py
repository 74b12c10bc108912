"""A Scrapy request as the frontier queues it, and back."""

from contextlib import suppress
from typing import Any

import scrapy
from scrapy.http import Headers

from crawler.features.scrapy.engine.values import NotSerializable, ValueCodec
from crawler.model.parsers import DEFAULT_PARSER
from crawler.model.queued_request import QueuedRequest
from crawler.model.request import MAX_PRIORITY, MAX_SESSION_NAME, Request
from crawler.model.urls import resolve

# What stands in the frontier for an address that is not on the web, such as a data URL.
NO_NETWORK = "http://no-network.invalid/"
# The seed by which a command asks for the spider's own `start`.
OWN_START = NO_NETWORK + "start"
# The argument of our request that holds Scrapy's. No parameter can have this name.
_ARGUMENT = "(scrapy)"
_DEFAULTS = scrapy.Request("data:,")


class Requests:
    def __init__(self, spider: scrapy.Spider, values: ValueCodec) -> None:
        self._spider, self._values = spider, values

    def outline(self, request: scrapy.Request) -> Request:
        """As much of it as scheduling, the records and the archive need. Scrapy's object stays in memory."""
        fields: dict[str, Any] = {
            "url": resolve(request.url) or NO_NETWORK,
            "method": request.method,
            "body": request.body or None,
            "priority": max(-MAX_PRIORITY, min(int(request.priority), MAX_PRIORITY)),
            "parser": self._parser_name(request),
            "arguments": {_ARGUMENT: None},
        }
        if (jar := request.meta.get("cookiejar")) is not None:
            fields["session"] = f"cookiejar {jar!a}"[:MAX_SESSION_NAME]
        return Request.from_fields(**fields)

    def _parser_name(self, request: scrapy.Request) -> str:
        if getattr(request.callback, "__self__", None) is self._spider:
            with suppress(NotSerializable):
                return self._values.method_name(request.callback)
        return DEFAULT_PARSER

    def whole(self, request: scrapy.Request) -> Request:
        """All of it, so that another process can make it again. Raises NotSerializable."""
        outline = self.outline(request)
        stored: dict[str, Any] = {}
        for name in request.attributes:
            value = getattr(request, name)
            usual = outline.url if name == "url" else getattr(_DEFAULTS, name, None)
            if name in ("method", "body") or value == usual:
                continue
            if name == "headers":
                value = {
                    key.decode("latin-1"): [one.decode("latin-1") for one in values]
                    for key, values in value.items()
                }
            try:
                stored[name] = self._values.encode(value)
            except (NotSerializable, RecursionError) as error:
                raise NotSerializable(f"the {name} of a request cannot be stored: {error}") from None
        if type(request) is not scrapy.Request:
            stored["class"] = self._values.class_name(type(request))
        return Request.from_fields(**vars(outline) | {"arguments": {_ARGUMENT: stored}})

    def from_seed(self, seed: Request) -> scrapy.Request:
        """The request for a URL that the user gave."""
        callback = None if seed.parser == DEFAULT_PARSER else getattr(self._spider, seed.parser)
        meta = {"is_start_request": True}
        return scrapy.Request(seed.url, callback, dont_filter=True, cb_kwargs=seed.arguments, meta=meta)

    def restore(self, queued: QueuedRequest) -> scrapy.Request | None:
        """None if only its outline was stored."""
        request = queued.request
        if (encoded := request.arguments.get(_ARGUMENT)) is None:
            return None
        stored = self._values.decode(encoded)
        kind = self._values.find_class(stored.pop("class")) if "class" in stored else scrapy.Request
        if not issubclass(kind, scrapy.Request):
            raise NotSerializable(f"{kind.__name__} is not a class of request")
        if "headers" in stored:
            stored["headers"] = {
                key.encode("latin-1"): [one.encode("latin-1") for one in values]
                for key, values in stored["headers"].items()
            }
        made: scrapy.Request = kind(
            **{"url": request.url, "method": request.method, "body": request.body} | stored
        )
        # A class such as JsonRequest adds headers, which the spider may since have removed.
        made.headers = Headers(stored.get("headers") or {}, encoding=made.encoding)
        return made

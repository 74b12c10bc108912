"""A Scrapy request inside one of ours, and back."""

from hashlib import blake2b
from typing import Any

import scrapy
from scrapy.crawler import Crawler
from scrapy.http import Headers

from crawler.errors import UsageError
from crawler.model.download import NO_NETWORK
from crawler.model.parsers import DEFAULT_PARSER
from crawler.model.request import MAX_PRIORITY, MAX_RETRIES, MAX_SESSION_NAME, Request
from crawler.model.urls import resolve
from crawler.scrapy_support.values import NotSerializable, ValueCodec

# The argument of our request that holds Scrapy's. No parameter can have this name.
_ARGUMENT = "(scrapy)"
_DEFAULTS = scrapy.Request("data:,")


class Requests:
    def __init__(self, crawler: Crawler, values: ValueCodec) -> None:
        self._crawler, self._values = crawler, values

    def to_ours(self, request: scrapy.Request, place: str, kind: str = "") -> Request:
        """`place` says where it was made, which is all that tells apart requests with `dont_filter`."""
        url = f"{NO_NETWORK}/" if request.url.startswith("data:") else resolve(request.url)
        if url is None:
            raise UsageError(
                f"cannot request {request.url[:100]}: only http, https and data URLs are supported"
            )
        identity = self._crawler.request_fingerprinter.fingerprint(request).hex() + kind
        if request.dont_filter:
            identity = blake2b(f"{identity} {place}".encode(), digest_size=20).hexdigest()
        fields: dict[str, Any] = {
            "url": url,
            "identity": identity,
            "method": request.method,
            "body": request.body or None,
            "priority": max(-MAX_PRIORITY, min(request.priority, MAX_PRIORITY)),
            "parser": self._parser_name(request),
            "arguments": {_ARGUMENT: self._encode(request, url)},
        }
        meta = request.meta
        if (jar := meta.get("cookiejar")) is not None:
            fields["session"] = f"cookiejar {jar!a}"[:MAX_SESSION_NAME]
        if (retries := 0 if meta.get("dont_retry") else meta.get("max_retry_times")) is not None:
            fields["retries"] = min(retries, MAX_RETRIES)
        return Request.from_fields(**fields)

    def _parser_name(self, request: scrapy.Request) -> str:
        is_method = getattr(request.callback, "__self__", None) is self._crawler.spider
        return self._values.method_name(request.callback) if is_method else DEFAULT_PARSER

    def _encode(self, request: scrapy.Request, url: str) -> dict[str, Any]:
        """What differs from a plain request, and is not in our own request already."""
        stored: dict[str, Any] = {}
        for name in request.attributes:
            value = getattr(request, name)
            if name in ("method", "body") or value == (
                url if name == "url" else getattr(_DEFAULTS, name, None)
            ):
                continue
            if name == "headers":
                value = {
                    key.decode("latin-1"): [one.decode("latin-1") for one in values]
                    for key, values in value.items()
                }
            try:
                stored[name] = self._values.encode(value)
            except NotSerializable as error:
                raise UsageError(
                    f"the {name} of a request is not supported: {error}; "
                    "pass plain values and methods of the spider, or run it in one process with --serial"
                ) from None
        if type(request) is not scrapy.Request:
            stored["class"] = self._values.class_name(type(request))
        return stored

    def to_scrapy(self, request: Request) -> scrapy.Request:
        arguments = request.arguments
        if _ARGUMENT not in arguments:
            # It is a URL that the user gave.
            callback = (
                None if request.parser == DEFAULT_PARSER else getattr(self._crawler.spider, request.parser)
            )
            return scrapy.Request(request.url, callback, dont_filter=True, cb_kwargs=arguments)
        stored = self._values.decode(arguments[_ARGUMENT])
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

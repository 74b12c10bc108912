"""FilesPipeline and ImagesPipeline.

Pipelines run after the crawl, but a file must be fetched during it, as politely as any page. So a worker asks
these pipelines which files an item needs, and saves their responses. The last step answers from those.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import scrapy
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.pipelines.media import MediaPipeline
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import arg_to_iter, build_from_crawler, load_object
from urllib3 import HTTPHeaderDict

from crawler.parsing.file_names import file_name
from crawler.scrapy_support.downloading import scrapy_response
from crawler.scrapy_support.engine import ScrapyParts

# The key in a file's meta. It holds the fingerprint of the request that the pipeline will make.
MEDIA_KEY = "crawlery_media"


def pipeline_classes(parts: ScrapyParts) -> list[Any]:
    chosen = parts.crawler.settings.get_component_priority_dict_with_base("ITEM_PIPELINES")
    return [load_object(path) for path in build_component_list(chosen)]


class MediaRequests:
    def __init__(self, parts: ScrapyParts) -> None:
        self._parts = parts
        self._pipelines = list(self._build(parts))

    @staticmethod
    def _build(parts: ScrapyParts) -> Iterator[Any]:
        for kind in pipeline_classes(parts):
            if isinstance(kind, type) and issubclass(kind, MediaPipeline):
                try:
                    yield build_from_crawler(kind, parts.crawler)
                except NotConfigured:
                    continue

    def of(self, item: Any) -> Iterator[scrapy.Request]:
        for pipeline in self._pipelines:
            for request in arg_to_iter(
                pipeline.get_media_requests(item, pipeline.SpiderInfo(self._parts.spider))
            ):
                meta = request.meta | {
                    MEDIA_KEY: _fingerprint(self._parts, request),
                    "dont_redirect": not pipeline.allow_redirects,
                }
                yield request.replace(callback=None, errback=None, meta=meta)


def saved(response: scrapy.http.Response) -> tuple[list[Any], dict[str, bytes]]:
    """What the last step needs to know of a file's response, and the file to save."""
    name = file_name(response.body, "", response.url)
    return [response.meta[MEDIA_KEY], response.status, dict(response.headers.to_unicode_dict()), name], {
        name: response.body
    }


def find_download(
    parts: ScrapyParts,
    known: Mapping[str, list[Any]],
    read_file: Callable[[str], bytes],
    request: scrapy.Request,
) -> scrapy.http.Response:
    if not (found := known.get(_fingerprint(parts, request))):
        raise IgnoreRequest(f"the crawl did not download {request.url}; `crawlery why` may say why")
    _, status, headers, name = found
    return scrapy_response(request, status, HTTPHeaderDict(headers), read_file(name))


def _fingerprint(parts: ScrapyParts, request: scrapy.Request) -> str:
    return parts.crawler.request_fingerprinter.fingerprint(request).hex()

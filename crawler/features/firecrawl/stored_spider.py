"""The spider of a scrape, a batch or a crawl. Its source is a `Job` as JSON, so any worker can make it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from hashlib import blake2b, sha256
from typing import Any

from crawler.engine.detours import quick_refresh_targets
from crawler.features.firecrawl.actions import Action, take_actions
from crawler.features.firecrawl.documents import Wanted, document_of, is_for_readers
from crawler.features.firecrawl.scope import Scope
from crawler.model.download import Response
from crawler.model.item import Item, copy_key
from crawler.model.parsers import DEFAULT_PARSER
from crawler.model.request import Changes, Request
from crawler.model.urls import origin_of, path_of, site_of
from crawler.options import Options
from crawler.parsing.html.nodes import check_selector
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.spiders.hooks import Hooks
from crawler.spiders.items import item_json
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.spiders.site.spider import linked_urls
from crawler.spiders.spider import Spider, SpiderOutput, SpiderSource

KIND = "firecrawl"
_MAX_REFRESHES, _LARGEST_STUB_BYTES, _LONGEST_STUB_TEXT = 3, 20_000, 300
_INDEX_FILE = re.compile(r"/(?:index\.(?:html?|php))?(?=\?|$)")


@dataclass(frozen=True)
class Job:
    wanted: Wanted = field(default_factory=Wanted)
    actions: Sequence[Action] = field(default=(), repr=False)
    # Only a crawl has these: its seed as the caller wrote it, and which links it follows.
    source_url: str = ""
    scope: Scope | None = None
    # Whether the same page under URLs such as "/a" and "/a/index.html" gives only one document.
    merges_similar_urls: bool = False


def spider_for(job: Job) -> "FirecrawlSpider":
    text = json.dumps(asdict(job))
    return load(SpiderSource(KIND, "Firecrawl's protocol", sha256(text.encode()).hexdigest(), text))


def load(source: SpiderSource) -> "FirecrawlSpider":
    values = json.loads(source.text)
    nested: dict[str, Any] = {
        "wanted": Wanted(**values["wanted"]),
        "actions": [Action(**one) for one in values["actions"]],
        "scope": values["scope"] and Scope(**values["scope"]),
    }
    return FirecrawlSpider(source, Job(**values | nested))


def as_requested(typed: str) -> str:
    """A URL as a document names its source: as the caller wrote it, unless it has a password."""
    return seed.url if (seed := typed_seed(typed)).credentials else typed


class FirecrawlSpider(Spider):
    depth_of_listed_pages = 0

    def __init__(self, source: SpiderSource, job: Job) -> None:
        super().__init__(source)
        self.job, self.has_start, self.needs_converter = job, True, True
        self.follows_every_link = self.heeds_meta_robots = bool(job.scope)
        self.seed_sitemap_kinds = Spider.seed_sitemap_kinds if job.scope else ()
        self.needs_browser = bool(job.actions)
        self.hooks = Hooks(act=partial(_act, job.actions))

    def check(self, options: Options) -> None:
        for css in (*self.job.wanted.include_tags, *self.job.wanted.exclude_tags):
            check_selector(css, "includeTags or excludeTags")
        if self.job.scope:
            self.job.scope.check()
        super().check(options)

    def start(self, arguments: dict[str, str]) -> Iterator[Request]:
        """The argument "urls" has a batch's URLs as JSON."""
        return map(self.request_for, json.loads(arguments.get("urls", "[]")))

    def request_for(self, typed: str) -> Request:
        """Its key keeps it apart from any other URL that leads to the same page."""
        source_url = as_requested(typed)
        seed = typed_seed(typed).with_arguments({"source_url": source_url}).replace(key=source_url)
        return seed.replace(**self.settings_of(DEFAULT_PARSER))

    def settings_of(self, parser: str) -> Changes:
        return {"act": take_actions} if self.job.actions else {}

    def wants(self, request: Request, media_type: str, options: Options) -> bool:
        # A URL that the caller has named gives a document or an error, whatever its type.
        is_named = not self.job.scope or request.url == self.job.scope.seed
        return is_named or is_for_readers(media_type, request.url)

    def should_follow(self, url: str) -> bool:
        return bool(self.job.scope and self.job.scope.allows(url))

    def looks_for_values(self, options: Options) -> bool:
        return False

    def has_given_selectors(self, page: Page) -> bool:
        return bool(self.job.wanted.include_tags or self.job.wanted.exclude_tags) and page.is_html

    def _parse(self, request: Request, page: Page) -> SpiderOutput:
        scope, is_seed = self.job.scope, page.referrer is None
        if not scope:
            return self._read_named_page(page, **request.arguments)
        if scope.excludes(page.url) and not is_seed:
            # A link that was allowed has redirected here.
            return SpiderOutput(withheld=[Reason.EXCLUDED])
        items = [self._item(page, self.job.source_url if is_seed else request.url)]
        moved_seed = page.url if is_seed and scope.has_moved_to(page.url) else request.arguments.get("seed")
        if not (scope.follows_links and page.is_html and scope.is_own(page.url, moved_seed)):
            return SpiderOutput(items)
        allowed: dict[bool, list[str]] = {True: [], False: []}
        for url in linked_urls(page):
            allowed[scope.allows(url, moved_seed)].append(url)
        if not (moved_seed or self.job.actions):
            return SpiderOutput(items, urls=allowed[True], declined=allowed[False])
        passed, settings = {"seed": moved_seed} if moved_seed else {}, self.settings_of(DEFAULT_PARSER)
        requests = [page.follow(url).with_arguments(passed).replace(**settings) for url in allowed[True]]
        return SpiderOutput(items, requests, declined=allowed[False])

    def _read_named_page(self, page: Page, source_url: str, refreshes: int = 0) -> SpiderOutput:
        """A page that only sends its visitors on gives a request in place of a document."""
        if refreshes < _MAX_REFRESHES and (target := _moved_to(page)):
            arguments = {"source_url": source_url, "refreshes": refreshes + 1}
            request = Request(target).with_arguments(arguments).replace(key=f"{refreshes} {source_url}")
            return SpiderOutput(requests=[request.replace(**self.settings_of(DEFAULT_PARSER))])
        return SpiderOutput([self._item(page, source_url)])

    def _item(self, page: Page, source_url: str) -> str:
        text = item_json(document_of(page, self.job.wanted, source_url), page.options)
        if not self.job.merges_similar_urls or "#" in page.url:
            return text
        address = site_of(page.url) + _INDEX_FILE.sub("", path_of(page.url))
        digest = blake2b(f"{address}\n".encode() + page.body, digest_size=16).hexdigest()
        # Each counts as the original, so that the first stays, and a document once given is never replaced.
        return Item.of(text, key=copy_key(digest, is_original=True))


def _moved_to(page: Page) -> str | None:
    """Only within the page's origin, since the target gets the caller's headers."""
    if page.is_rendered or not page.is_html or len(page.body) > _LARGEST_STUB_BYTES:
        return None
    response = Response(page.url, page.status, page.headers, page.body, page.media_type)
    targets = (url for url in quick_refresh_targets(response, page.options) if url != page.url)
    target = next((url for url in targets if origin_of(url) == origin_of(page.url)), None)
    return target if target and len(page.text()) <= _LONGEST_STUB_TEXT else None


async def _act(actions: Sequence[Action], _name: object, tab: Any) -> None:
    await take_actions(tab, actions)

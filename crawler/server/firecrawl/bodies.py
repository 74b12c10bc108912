"""The requests of Firecrawl's protocol, and what each field becomes here.

Clients send fields of their own, so unknown ones are ignored. A known one is refused if it would change the
result in a way that we cannot honour.
"""

from typing import Annotated, Any, Literal, get_args

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from crawler.errors import UsageError
from crawler.options import Options
from crawler.server.calls import Body
from crawler.service.callers.firecrawl import Action, Format, Job, MapRequest, Scope, Wanted, Webhook
from crawler.service.scraping.polite_loader import FetchLimits
from crawler.service.scraping.site_map import MAX_URLS

_TWO_DAYS = 2 * 86_400_000
_MAX_WAIT_SECONDS = 60
# Clients send false for several of these without being asked to.
_UNSUPPORTED = {
    "mobile": "pages are not fetched as a phone",
    "zeroDataRetention": "results are kept for a day",
    "lockdown": "a page that is not cached is fetched",
    "minAge": "use maxAge",
    "profile": "no browser profile is kept; send cookies in headers",
    "robotsUserAgent": "the server's own user agent picks the rules",
    "appendToId": "start another batch",
    **dict.fromkeys(("prompt", "redactPII", "checkPromptInjection", "threatProtection"), "no model is used"),
}
# These are answered with a status, and say nothing about trying later.
_FINAL_ERRORS = [status for status in range(400, 500) if status not in (408, 429)]

Selectors = Annotated[
    list[Annotated[str, Field(max_length=1000)]], Field(default_factory=list, max_length=100)
]
Milliseconds = Annotated[float, Field(ge=0, le=1e15)]
Sitemap = Literal["include", "skip", "only"]


def _unsupported(what: str, why: str) -> UsageError:
    return UsageError(f"Crawlery does not support {what}: {why}")


class Fields(Body):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")

    def refuse_unsupported(self) -> None:
        for name, value in (self.model_extra or {}).items():
            if value and name in _UNSUPPORTED:
                raise _unsupported(f'"{name}"', _UNSUPPORTED[name])


class Step(Fields):
    type: str
    selector: str | None = Field(default=None, max_length=1000)
    milliseconds: Milliseconds = 0
    text: str = Field(default="", max_length=10_000)
    key: str = Field(default="", max_length=100)
    direction: Literal["up", "down"] = "down"
    all: bool = False

    def as_action(self) -> Action:
        kind: Any = self.type
        if kind not in ("wait", "click", "write", "press", "scroll"):
            raise _unsupported(f'the action "{kind[:50]}"', "it has wait, click, write, press and scroll")
        if kind == "click" and not self.selector:
            raise UsageError('the action "click" needs a "selector"')
        if kind == "press" and not self.key:
            raise UsageError('the action "press" needs a "key"')
        text = self.key if kind == "press" else self.text
        return Action(kind, self.selector, self.milliseconds / 1000, text, self.direction == "up", self.all)


class Location(Fields):
    country: str | None = None
    languages: list[str] = Field(default_factory=list)


class PageFields(Fields):
    """What says how a page is fetched."""

    headers: dict[str, str] = Field(default_factory=dict)
    timeout: float = Field(default=60_000, ge=1, le=300_000)
    location: Location = Location()

    def options(self) -> dict[str, object]:
        self.refuse_unsupported()
        if self.location.country:
            raise _unsupported('"location.country"', "pages are fetched from where the server is")
        languages = {"Accept-Language": ", ".join(self.location.languages)} if self.location.languages else {}
        headers = languages | self.headers
        return {"timeout": self.timeout / 1000} | ({"header": headers} if headers else {})


class ScrapeOptions(PageFields):
    formats: list[str | dict[str, Any]] = Field(default_factory=list, max_length=20)
    only_main_content: bool = True
    include_tags: Selectors
    exclude_tags: Selectors
    wait_for: Milliseconds = 0
    actions: list[Step] = Field(default_factory=list, max_length=50)
    max_age: Milliseconds = _TWO_DAYS
    store_in_cache: bool = True
    parsers: list[str | dict[str, Any]] = Field(default=["pdf"])
    remove_base64_images: bool = Field(default=True, alias="removeBase64Images")
    proxy: str = "auto"

    def options(self) -> dict[str, object]:
        if self.proxy not in ("auto", "basic"):
            raise _unsupported('that "proxy"', "the server's operator chooses its proxies")
        options = super().options() | ({"screenshot": True} if "screenshot" in self._formats() else {})
        waiting = sum(action.seconds for action in self._actions())
        if waiting > _MAX_WAIT_SECONDS:
            raise UsageError(f'"waitFor" and the actions may wait for up to {_MAX_WAIT_SECONDS} s in all')
        return options | ({"action_timeout": Options.action_timeout + waiting} if waiting else {})

    def job(self, scope: Scope | None = None, *, merges_similar_urls: bool = False) -> Job:
        if not self.remove_base64_images:
            raise _unsupported(
                '"removeBase64Images": false', 'the formats "html" and "rawHtml" have such images'
            )
        for parser in (one for one in self.parsers if isinstance(one, dict)):
            if parser.get("maxPages") or parser.get("mode") == "ocr" or parser.get("type") != "pdf":
                raise _unsupported('those "parsers"', "all the text of a PDF is read, and no picture")
        include, exclude = (
            [css for css in tags if css.strip()] for tags in (self.include_tags, self.exclude_tags)
        )
        wanted = Wanted(
            self._formats(), self.only_main_content, include, exclude, reads_pdfs=bool(self.parsers)
        )
        return Job(wanted, self._actions(), scope=scope, merges_similar_urls=merges_similar_urls)

    def limits(self) -> FetchLimits:
        return FetchLimits(self.timeout / 1000, self.max_age / 1000, self.store_in_cache)

    def _formats(self) -> list[Format]:
        names: list[Any] = [one if isinstance(one, str) else one.get("type") for one in self.formats]
        if unknown := [name for name in names if name not in get_args(Format)]:
            raise _unsupported(f'the format "{unknown[0]!s:.50}"', f"it has {', '.join(get_args(Format))}")
        if any(isinstance(one, dict) and one.get("viewport") for one in self.formats):
            raise _unsupported('a "viewport"', "a screenshot shows the whole page")
        return names or ["markdown"]

    def _actions(self) -> list[Action]:
        waiting = [Action("wait", seconds=self.wait_for / 1000)] if self.wait_for else []
        return waiting + [step.as_action() for step in self.actions]


class Scrape(ScrapeOptions):
    url: str


class Map(PageFields):
    url: str
    limit: int = Field(default=5000, ge=1, le=MAX_URLS)
    search: str | None = Field(default=None, max_length=1000)
    sitemap: Sitemap = "include"
    include_subdomains: bool = True
    ignore_query_parameters: bool = True

    def request(self) -> MapRequest:
        return MapRequest(
            self.url,
            self.limit,
            self.search,
            self.sitemap,
            self.include_subdomains,
            self.ignore_query_parameters,
        )


WebhookUrl = Annotated[str, Field(max_length=8000)]


class WebhookFields(Fields):
    url: WebhookUrl
    headers: dict[str, str] = Field(default_factory=dict, max_length=50)
    metadata: dict[str, Any] = Field(default_factory=dict)
    events: list[Literal["started", "page", "completed", "failed"]] = Field(
        default=["started", "page", "completed", "failed"]
    )


class JobFields(Fields):
    max_concurrency: int | None = Field(default=None, ge=1)
    webhook: WebhookFields | WebhookUrl | None = None

    def wanted_webhook(self) -> Webhook | None:
        hook = WebhookFields(url=self.webhook) if isinstance(self.webhook, str) else self.webhook
        return Webhook(hook.url, hook.headers, hook.metadata, hook.events) if hook else None

    def politeness(self, server: Options) -> dict[str, object]:
        """These fields can only make a job gentler than the server is."""
        return {
            "host_concurrency": min(server.host_concurrency, self.max_concurrency or server.host_concurrency)
        }


class Batch(JobFields, ScrapeOptions):
    urls: list[str] = Field(min_length=1)
    ignore_invalid_urls: bool = Field(default=True, alias="ignoreInvalidURLs")

    def job_options(self, server: Options) -> dict[str, object]:
        # As in a scrape, a page that the site has refused gives a document with its status.
        return self.options() | self.politeness(server) | {"parse_status": _FINAL_ERRORS}


class Crawl(JobFields):
    url: str
    limit: int | None = Field(default=None, ge=1, le=10**12)
    include_paths: Selectors
    exclude_paths: Selectors
    regex_on_full_url: bool = Field(default=False, alias="regexOnFullURL")
    max_discovery_depth: int | None = Field(default=None, ge=0, le=100_000)
    sitemap: Sitemap = "include"
    ignore_query_parameters: bool = False
    deduplicate_similar_urls: bool = Field(default=True, alias="deduplicateSimilarURLs")
    crawl_entire_domain: bool = False
    allow_external_links: bool = False
    allow_subdomains: bool = False
    ignore_robots_txt: bool = False
    delay: float = Field(default=0, ge=0, le=3600)
    scrape_options: ScrapeOptions = Field(default_factory=lambda: ScrapeOptions.model_validate({}))

    def job(self) -> Job:
        scope = Scope(
            "",
            [pattern for pattern in self.include_paths if pattern],
            [pattern for pattern in self.exclude_paths if pattern],
            matches_whole_url=self.regex_on_full_url,
            is_entire_site=self.crawl_entire_domain,
            has_subdomains=self.allow_subdomains,
            follows_links=self.sitemap != "only",
        )
        return self.scrape_options.job(scope, merges_similar_urls=self.deduplicate_similar_urls)

    def job_options(self, server: Options) -> dict[str, object]:
        self.refuse_unsupported()
        rate = 1 / max(self.delay, 0.001)
        given = {
            "max_pages": self.limit,
            "max_depth": self.max_discovery_depth,
            "sitemaps": self.sitemap != "skip",
            "ignore_param": "*" if self.ignore_query_parameters else None,
            "any_host": self.allow_external_links,
            "ignore_robots": self.ignore_robots_txt or None,
            "rate": min(rate, server.rate or rate) if self.delay else None,
        }
        chosen = {name: value for name, value in given.items() if value is not None}
        return self.scrape_options.options() | self.politeness(server) | chosen

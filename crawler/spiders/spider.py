"""What the engine asks of any spider."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from crawler.errors import PageError, UsageError, require_extra
from crawler.model.file_links import file_urls
from crawler.model.hot_path import quick_dataclass
from crawler.model.parsers import DEFAULT_PARSER
from crawler.model.patterns import url_pattern
from crawler.model.referrer_policy import DEFAULT_POLICY, ReferrerPolicy
from crawler.model.request import Changes, Request
from crawler.options import Options, flag
from crawler.parsing.content.markdown.conversion import require_converter
from crawler.parsing.html.nodes import check_selector
from crawler.parsing.links.referrer_policies import link_policies, mentions_referrer, page_policy
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.spiders.hooks import NO_HOOKS
from crawler.spiders.untrusted import UntrustedParsing


@dataclass(frozen=True)
class SpiderSource:
    """What a crawl stores about its spider, so that every worker can load the same one.

    A spec is stored whole, in `text`. Python code is not: a worker finds the file by `name`, and
    checks it against `digest`. An adapter keeps in `text` whatever it needs to find its spider.
    """

    # "site", "python", "spec", or the name of a feature; see feature_list.py.
    kind: str
    name: str = ""
    digest: str = ""
    text: str = ""
    # Set if the run needs worker processes to itself, and says how many; see engine/dedicated.py.
    dedicated_workers: Literal["", "one", "many"] = ""


@quick_dataclass
class SpiderOutput:
    """Everything that a spider made of one page. Later steps make copies instead of changing it."""

    # Each item is one JSON object.
    items: list[str] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    # Plain links for the default parser. Keeping them as text saves building a Request for each.
    urls: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    # The URLs of assets, which --audit and --assets add. They may be on any host.
    assets: list[str] = field(default_factory=list)
    # URLs that should_follow refused.
    declined: list[str] = field(default_factory=list)
    # The reasons for what the page has not given, such as "noindex" for its items and "nofollow" for links.
    withheld: list[str] = field(default_factory=list)
    # Those of its links that the site has marked with rel="nofollow"; see engine/meta_robots.py.
    nofollow_urls: Container[str] = ()
    # In a crawl with a login: the page's links that log out or change something, each with its reason.
    action_links: Mapping[str, str] = field(default_factory=dict)
    # The URL and the reason of each of those that the spider wanted to follow.
    refused: Sequence[tuple[str, str]] = ()
    # The page's referrer policy, and by URL those of the links that have their own.
    referrer_policy: ReferrerPolicy = DEFAULT_POLICY
    link_policies: dict[str, ReferrerPolicy] = field(default_factory=dict)
    # Whether `urls` are the entries of a sitemap, and not the links of a page.
    is_from_sitemap: bool = False
    # How much deeper than this page its requests are.
    added_depth: int = 1
    # See `Commit.attachments`.
    attachments: dict[str, str] = field(default_factory=dict)


class Finding(NamedTuple):
    """One thing that `crawlery check` says about a spider."""

    verdict: Literal["honoured", "mapped", "unsupported"]
    subject: str
    text: str


class Spider(ABC):
    """The base of every kind of spider. By default it has no seeds and no error handler."""

    # A seed that turns out to be one of these kinds of sitemap is expanded into its URLs, and not parsed.
    # Feeds and text files are left out, because a spider that starts from one means to parse it.
    seed_sitemap_kinds: tuple[str, ...] = ("urlset", "index")
    # Whether "noindex" and "nofollow" can hold it back. A user's spider chooses its pages itself.
    heeds_meta_robots = False
    # False if it exists only in this process, which must then fetch its pages itself.
    can_be_loaded_by_workers = True
    # Whether it follows links without choosing among them, so that it must be kept out of crawler traps.
    follows_every_link = False
    # How many links away from a seed the pages in that seed's sitemaps count as.
    depth_of_listed_pages = 1

    def __init__(self, source: SpiderSource, options: dict[str, Any] | None = None) -> None:
        self.source = source
        self.options = options or {}
        # The file of a Python spider on this machine.
        self.path: Path | None = None
        self.has_start = False
        self.hooks = NO_HOOKS
        # Whether it needs these optional extras, as far as can be told without running it.
        self.needs_browser = False
        self.needs_converter = False
        self._untrusted_parsing = UntrustedParsing()

    def check(self, options: Options) -> None:
        """Refuse a crawl that would fail on every page because an optional extra is not installed."""
        if options.renders or self.needs_browser:
            require_extra("browser", "playwright", "Rendering pages")
        for label, css in (("--click", options.click), ("--content-css", options.content_css)):
            if css:
                check_selector(css, label)
        for pattern in (*options.include, *options.exclude, *options.not_trap):
            url_pattern(pattern, is_untrusted=options.untrusted)
        if (options.extract or options.chunks) and self.source.kind != "site":
            raise UsageError(
                f"--extract and --chunks are for the built-in spider, and not for {self.source.name}; "
                "leave out the spider, or have it call page.product() or page.article()"
            )
        if options.http2:
            require_extra("http2", "h2", "--http2")
        if self.needs_converter:
            require_converter(f"Markdown in {self.source.name}")
        if options.content in ("text", "markdown"):
            require_converter(f"--content {options.content}")

    def start(self, arguments: dict[str, str]) -> Iterator[Request]:
        """The spider's own seeds. `arguments` holds the values given with --arg."""
        if arguments:
            raise UsageError(f"--arg {next(iter(arguments))}=... is for a spider's start, and there is none")
        return iter(())

    def wants(self, request: Request, media_type: str, options: Options) -> bool:
        """Whether a body of this type is worth downloading and parsing."""
        return True

    def should_follow(self, url: str) -> bool:
        return True

    def settings_of(self, parser: str) -> Changes:
        """The settings that every request for this parser gets, such as `scroll`."""
        return {}

    def has_parser(self, name: str) -> bool:
        return name == DEFAULT_PARSER

    def findings(self) -> list[Finding]:
        """What `crawlery check` says of how the spider would be run. By default, the options that it sets."""
        return [Finding("honoured", flag(name), "the spider sets it") for name in self.options]

    def looks_for_values(self, options: Options) -> bool:
        """Whether it takes particular values from pages, so that a page without them may be incomplete."""
        return not self.follows_every_link or bool(options.extract)

    def has_given_selectors(self, page: Page) -> bool:
        """Whether it reads this page with selectors that came as data, from whoever defined the crawl."""
        return False

    def parse(self, request: Request, page: Page) -> SpiderOutput:
        """Run the request's parser on its page. Raises only PageError."""
        if page.options.untrusted and self.has_given_selectors(page):
            parse = partial(self._parse_and_check, request, page.unread_copy())
            return self._untrusted_parsing.run(parse, len(page.body))
        return self._parse_and_check(request, page)

    def _parse_and_check(self, request: Request, page: Page) -> SpiderOutput:
        output = self._parse(request, page)
        link_count = len(output.requests) + len(output.urls) + len(file_urls(output.items))
        check_link_count(link_count, page.options)
        if link_count:
            output = _with_referrer_policies(output, page)
        if files := page.files_to_save():
            output = replace(output, files=files)
        return output

    def on_error(self, request: Request, error: PageError, options: Options) -> SpiderOutput:
        """What the spider gives for a request that failed after its last retry. Raises only PageError."""
        return SpiderOutput()

    @abstractmethod
    def _parse(self, request: Request, page: Page) -> SpiderOutput: ...


def unused_options(source: SpiderSource, options: Options) -> list[str]:
    """A warning for each option that has no effect on this spider's items."""
    if options.content_css and not options.content and source.kind == "site":
        return ["--content-css has no effect without --content"]
    if not options.content or source.kind == "site":
        return []
    if source.kind == "spec":
        field = {"text": '"body"', "markdown": '{ type = "markdown" }', "html": '{ type = "html" }'}
        advice = f"add fields.content = {field[options.content]}"
    elif source.kind == "python":
        call = {"text": "page.text()", "markdown": "page.markdown()", "html": "page.html"}
        advice = f'put "content": {call[options.content]} in them'
    else:
        advice = "have the spider add the content"
    return [f"--content is for the built-in spider, and adds nothing to the items of {source.name}; {advice}"]


def check_link_count(count: int, options: Options) -> None:
    if count > options.max_links:
        raise PageError(Reason.TOO_MANY_LINKS, f"more than {options.max_links} links; raise --max-links")


def _with_referrer_policies(output: SpiderOutput, page: Page) -> SpiderOutput:
    if not page.options.referer:
        return output
    tree = None
    if page.is_html and (page.has_tree or mentions_referrer(page.html)):
        # A spider that needs no tree must not fail because the markup is too complex for one.
        with suppress(PageError):
            tree = page.tree
    policy = page_policy(tree, page.headers)
    by_link = {} if tree is None else link_policies(tree, page.url, page.encoding, page.options.max_nesting)
    if policy is DEFAULT_POLICY and not by_link:
        return output
    return replace(output, referrer_policy=policy, link_policies=by_link)

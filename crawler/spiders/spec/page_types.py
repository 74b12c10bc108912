"""A spider written as a TOML spec: page types, their fields, and the links between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from crawler.errors import PageError, UsageError
from crawler.http.media import is_html, is_xml
from crawler.model.parsers import DEFAULT_PARSER
from crawler.model.request import Changes, Request
from crawler.options import Options, validate_options
from crawler.parsing.page import Element, Page
from crawler.reasons import Reason
from crawler.spiders.items import item_json
from crawler.spiders.python import check_arguments
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.spiders.spec.fields import Field, read_fields, selector
from crawler.spiders.spec.toml_file import TomlTable
from crawler.spiders.spider import Spider, SpiderOutput, SpiderSource

_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
# The browser settings that a page type may have.
_SWITCHES = ("render", "scroll", "screenshot")
_SELECTORS = ("wait_for", "click")


@dataclass(frozen=True)
class Follow:
    """One entry of a page type's `follow` list: which links to follow, and what to pass to their pages."""

    rows: str | None
    css: str
    to: str
    link_text: str | None
    passed: dict[str, Field]


@dataclass(frozen=True)
class PageType:
    """One [pages.NAME] table, which does the job of a parser."""

    rows: str | None
    fields: dict[str, Field]
    follows: list[Follow]
    # How a browser loads its pages.
    settings: Changes


class SpecSpider(Spider):
    def __init__(self, source: SpiderSource) -> None:
        spec = TomlTable.parse(source.text, source.name)
        spec.check_keys("start", "options", "pages")
        super().__init__(source, validate_options(spec.table("options").values, source.name))
        pages = spec.table("pages")
        names = list(pages.values)
        if not names:
            raise spec.error("pages", 'missing; add a page type, like [pages.home] with fields.title = "h1"')
        if DEFAULT_PARSER in names[1:]:
            raise pages.error(DEFAULT_PARSER, "only the first page type may have this name; choose another")
        self.page_types = {name: _page_type(pages, name) for name in names}
        # Seeds go to the default parser. Links to the first type must too, or a seed would be fetched twice.
        self._first = names[0]
        self._start = spec.entries("start")
        self._start_urls = {key: self._start.get(key, str) or "" for key in self._start.values}
        self.has_start = bool(self._start_urls)
        self._check_reachable(pages)
        self.needs_browser = any(any(one.settings.values()) for one in self.page_types.values())
        self.needs_converter = any(
            field.type == "markdown"
            for page_type in self.page_types.values()
            for fields in (page_type.fields, *(follow.passed for follow in page_type.follows))
            for field in fields.values()
        )

    @property
    def field_names(self) -> list[str]:
        """Those that its items can have."""
        names: list[str] = []
        for page_type in self.page_types.values():
            names += page_type.fields
            for follow in page_type.follows:
                names += [*follow.passed, *filter(None, [follow.link_text])]
        return list(dict.fromkeys(names))

    @property
    def start_templates(self) -> list[str]:
        """The start URLs, before any argument is put in."""
        return [*self._start_urls.values()]

    @property
    def has_login_in_start(self) -> bool:
        return any(re.match(r"\s*(\w*:?//)?[^/?#]*@", url) for url in self._start_urls.values())

    def start(self, arguments: dict[str, str]) -> Iterator[Request]:
        names = list(dict.fromkeys(_PLACEHOLDER.findall(" ".join(self._start_urls.values()))))
        check_arguments(self.source.name, arguments, names, names)
        requests = []
        for key, url in self._start_urls.items():
            try:
                seed = typed_seed(_PLACEHOLDER.sub(lambda name: arguments[name[1]], url))
                requests.append(seed.replace(**self.settings_of(DEFAULT_PARSER)))
            except UsageError as error:
                raise self._start.error(key, str(error)) from None
        return iter(requests)

    def wants(self, request: Request, media_type: str, options: Options) -> bool:
        return is_html(media_type) or is_xml(media_type)

    def has_given_selectors(self, page: Page) -> bool:
        return True

    def settings_of(self, parser: str) -> Changes:
        page_type = self.page_types.get(self._first if parser == DEFAULT_PARSER else parser)
        return page_type.settings if page_type else {}

    def parser_of(self, page_type: str) -> str:
        return DEFAULT_PARSER if page_type == self._first else page_type

    def has_parser(self, name: str) -> bool:
        return name == DEFAULT_PARSER or name in self.page_types

    def _parse(self, request: Request, page: Page) -> SpiderOutput:
        name = self._first if request.parser == DEFAULT_PARSER else request.parser
        try:
            if name not in self.page_types:
                raise UsageError(f'there is no page type "{name}" any more; put it back, or start a new run')
            return self._read(name, page, request.arguments)
        except UsageError as error:
            raise PageError(Reason.PARSER_ERROR, f"{self.source.name}: {error}") from error

    def _read(self, type_name: str, page: Page, received: dict[str, object]) -> SpiderOutput:
        """`received` holds the values that earlier pages passed down to this one."""
        page_type, items, requests = self.page_types[type_name], [], []
        for row in _rows(page, page_type.rows) if page_type.fields else ():
            item = {name: field.read(row, page) for name, field in page_type.fields.items()}
            item |= {name: value for name, value in received.items() if item.get(name) is None}
            items.append(item_json(item, page.options, type_name))
        for follow in page_type.follows:
            parser = self.parser_of(follow.to)
            settings = self.settings_of(parser)
            for row in _rows(page, follow.rows):
                passed = received | {name: field.read(row, page) for name, field in follow.passed.items()}
                for link in row.links(follow.css):
                    text = {follow.link_text: link.text} if follow.link_text else {}
                    request = page.follow(link, parser).with_arguments(passed | text)
                    requests.append(request.replace(**settings) if settings else request)
        return SpiderOutput(items, requests)

    def _check_reachable(self, pages: TomlTable) -> None:
        reached = [self._first]
        for name in reached:
            reached += {follow.to for follow in self.page_types[name].follows} - set(reached)
        for name in self.page_types:
            if name not in reached:
                raise pages.error(
                    name,
                    f'nothing leads here from the first page type, "{self._first}", where seeds go; '
                    f'add a follow with to = "{name}", or put this type first',
                )


def _rows(page: Page, css: str | None) -> list[Page | Element]:
    return [*page.select(css)] if css else [page]


def _page_type(pages: TomlTable, name: str) -> PageType:
    table = pages.table(name)
    table.check_keys("rows", "fields", "follow", *_SWITCHES, *_SELECTORS)
    rows = selector(table, "rows")
    follows = table.entries("follow")
    page_type = PageType(
        rows,
        read_fields(table.table("fields"), in_rows=bool(rows)),
        [_follow(follows, key, name, list(pages.values)) for key in follows.values],
        _browser_settings(table),
    )
    if rows and not page_type.fields:
        raise table.error("rows", "gives an item for each row, so it needs fields")
    if not page_type.fields and not page_type.follows:
        raise pages.error(name, "does nothing; give it fields, or links to follow")
    return page_type


def _browser_settings(table: TomlTable) -> Changes:
    settings = {key: table.get(key, bool) for key in _SWITCHES} | {
        key: selector(table, key) for key in _SELECTORS
    }
    return cast(Changes, {key: value for key, value in settings.items() if value is not None})


def _follow(follows: TomlTable, key: str, own_type: str, types: list[str]) -> Follow:
    if isinstance(follows.values[key], str):
        return Follow(None, selector(follows, key) or "", own_type, None, {})
    table = follows.table(key)
    table.check_keys("css", "to", "rows", "link_text", "pass")
    css, rows = selector(table, "css"), selector(table, "rows")
    if css is None:
        raise table.error("css", 'missing; say which links to follow, like css = "a.next"')
    passed = read_fields(table.table("pass"), in_rows=bool(rows))
    return Follow(rows, css, table.choice("to", types, own_type), table.get("link_text", str), passed)

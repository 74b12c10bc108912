"""What a parser is given: a page, its elements and its links."""

from __future__ import annotations

import json
import time
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, ParamSpec, overload

from selectolax.lexbor import LexborNode

from crawler.errors import UsageError
from crawler.http.media import is_xml
from crawler.model import urls
from crawler.model.decoding import decode, decode_xml
from crawler.model.download import Rendering, Response
from crawler.model.file_links import placeholder
from crawler.model.request import Request
from crawler.model.routes import route_in, split_route
from crawler.options import DEFAULTS, MB, Options
from crawler.parsing.content.markdown.conversion import Form, convert
from crawler.parsing.content.metadata import Metadata, read_metadata
from crawler.parsing.file_names import file_name
from crawler.parsing.forms.submission import FieldValue, submission
from crawler.parsing.html import nodes, xhtml
from crawler.parsing.html.markup_guard import parse_html
from crawler.parsing.links.anchors import LINK_SELECTOR, base_url, link_target
from crawler.parsing.links.embedded import embedded_links, may_embed
from crawler.parsing.links.referrer_policies import page_policy
from crawler.parsing.links.route_links import link_route
from crawler.parsing.tree import Tree
from crawler.parsing.values.page_locale import PageLocale, locale_of
from crawler.parsing.values.readers import TypedReaders

if TYPE_CHECKING:
    from bs4 import BeautifulSoup

    from crawler.parsing.html.xpath import XPathTree
    from crawler.parsing.subjects.records import Article, Product

P = ParamSpec("P")


@dataclass(frozen=True)
class Link:
    """An absolute http(s) URL, and its text; for a picture, the alt text."""

    url: str
    text: str
    # On a page that was not rendered, `url` lacks its hash route. This keeps it for `page.follow`.
    _route: ClassVar[str] = ""


class _Selectable(TypedReaders):
    """The methods that a page and its elements share. Selectors match what is inside, not the element."""

    _page: Page

    @property
    def _locale(self) -> PageLocale:  # type: ignore[override]
        page = self._page
        if page._known_locale is None:
            language = page.headers.get("Content-Language")
            page._known_locale = locale_of(page.tree, page.url, language, page.fetched_at)
        return page._known_locale

    def select(self, css: str) -> list[Element]:
        """Every element that matches."""
        return [Element(node, self._page) for node in nodes.find_all(self._node, css)]

    @overload
    def text(self) -> str: ...
    @overload
    def text(self, css: str) -> str | None: ...
    def text(self, css: str | None = None) -> str | None:
        """The text of the first match, or None. Without a selector, all the text."""
        node = self._node if css is None else nodes.find_first(self._node, css)
        return None if node is None else nodes.text_of(node)

    def texts(self, css: str) -> list[str]:
        """The text of every match."""
        return [nodes.text_of(node) for node in nodes.find_all(self._node, css)]

    def attr(self, css: str, name: str | None = None) -> str | None:
        """An attribute of the first match, or None. Given one argument, an element's own attribute."""
        if name is None:
            if isinstance(self, Page):
                raise UsageError('page.attr() takes a selector and a name, as in page.attr("img", "src")')
            return nodes.attribute(self._node, css)
        node = nodes.find_first(self._node, css)
        return None if node is None else nodes.attribute(node, name)

    def links(self, css: str | None = None) -> list[Link]:
        """The http(s) links that match, or that are inside what matches. An image gives its source."""
        found: dict[int, LexborNode] = {}
        scopes = [self._node] if css is None else nodes.find_all(self._node, css)
        for node in scopes:
            is_link = node.is_element_node and ("href" in node.attrs or "src" in node.attrs)
            found |= {link.mem_id: link for link in ([node] if is_link else node.css(LINK_SELECTOR))}
        links = [link for node in found.values() if (link := self._page._link(node))]
        return links + self._page._embedded_links(scopes, links)

    @overload
    def markdown(self) -> str: ...
    @overload
    def markdown(self, css: str) -> str | None: ...
    def markdown(self, css: str | None = None) -> str | None:
        """All the matches as Markdown, or None. Without a selector: the main content, or this element."""
        if css is not None:
            return self._converted(css, "markdown")
        return (
            main_content(self, "markdown")
            if isinstance(self, Page)
            else convert(self._node, self._page.resolve, "markdown")
        )

    def _converted(self, css: str, form: Form) -> str | None:
        found = nodes.outermost(nodes.find_all(self._node, css))
        return "\n\n".join(convert(node, self._page.resolve, form) for node in found) if found else None

    def xpath(self, expression: str) -> list[str]:
        """The text of each element, attribute or value that an XPath 1.0 expression gives."""
        return self._page._xpath_tree().evaluate(expression, None if self is self._page else self._node)


class Element(_Selectable):
    """One element of a page."""

    def __init__(self, node: LexborNode, page: Page) -> None:
        self._node = node
        self._page = page

    @property
    def html(self) -> str:
        """The element's markup, with its own tags."""
        return self._node.html or ""

    def __repr__(self) -> str:
        return f"<Element {self.html[:70]!r}>"


class Page(_Selectable):
    """A response, read on demand: nothing is decoded or parsed until a parser asks for it."""

    def __init__(
        self,
        response: Response,
        options: Options = DEFAULTS,
        *,
        depth: int = 0,
        referrer: str | None = None,
        seed: str | None = None,
        fetched_at: float | None = None,
    ) -> None:
        self._rendering = rendering = response.rendering
        self.url = (rendering and rendering.final_url) or response.url
        self.status = response.status
        self.headers = response.headers
        self.body = response.body
        self.media_type = response.media_type
        self.options = options
        self.depth = depth
        self.referrer = referrer
        self.seed = seed
        self.fetched_at = time.time() if fetched_at is None else fetched_at
        self.saved_as: str | None = None
        # The replies and frames that a parser has asked for, any of which it may save.
        self._parts: list[Page] = []
        # These are cached by hand, because in Python 3.11 cached_property holds one lock for all instances.
        self._decoded: tuple[str, str] | None = None
        self._is_html: bool | None = None
        self._tree: Tree | None = None
        self._base: str | None = None
        self._metadata: Metadata | None = None
        self._known_locale: PageLocale | None = None
        self._soup: BeautifulSoup | None = None
        self._xpath: XPathTree | None = None

    @property
    def html(self) -> str:
        """The body as text, decoded as a browser would."""
        return self._decode()[0]

    @property
    def encoding(self) -> str:
        return self._decode()[1]

    @property
    def is_html(self) -> bool:
        """Whether a browser shows this as a web page: it is HTML, or XHTML under any XML type."""
        if self._is_html is None:
            kind = self.media_type
            self._is_html = kind == "text/html" or (is_xml(kind) and xhtml.is_xhtml(kind, self.html))
        return self._is_html

    @property
    def tree(self) -> Tree:
        """The selectolax document behind the selectors."""
        if self._tree is None:
            self._tree = self._parse()
        return self._tree

    @property
    def has_tree(self) -> bool:
        """Whether `tree` has been built already."""
        return self._tree is not None

    @property
    def soup(self) -> BeautifulSoup:
        """A BeautifulSoup of the page, built on first use."""
        if self._soup is None:
            # Imported here to save start-up time, since few spiders use it.
            from bs4 import BeautifulSoup

            from crawler.parsing.xml.document import well_formed

            if self._is_xml:
                self._soup = BeautifulSoup(well_formed(self.html), "xml", huge_tree=True)
            else:
                markup = xhtml.as_html(self.html) if is_xml(self.media_type) else self.html
                self._soup = BeautifulSoup(markup, "lxml")
        return self._soup

    @property
    def metadata(self) -> Metadata:
        """What the page says about itself: title, description, canonical URL, OpenGraph and JSON-LD."""
        if self._metadata is None:
            self._metadata = read_metadata(self.tree, self.resolve)
        return self._metadata

    def product(self) -> Product | None:
        """The one product that the page offers. None for a listing, or any other kind of page."""
        # Imported here, since compiling its patterns would delay the start of every command.
        from crawler.parsing.subjects.product.reading import read_product

        return (
            read_product(self.tree, self.metadata, self._locale, self.url, self.resolve)
            if self.is_html
            else None
        )

    def article(self) -> Article | None:
        """The article, with its content as Markdown. None for an index, or any other kind of page."""
        return article_of(self, "markdown")

    @property
    def is_rendered(self) -> bool:
        return self._rendering is not None

    @property
    def rendering_problem(self) -> str | None:
        """Why a rendered page may be incomplete."""
        return self._rendering.cut_short if self._rendering else None

    @property
    def responses(self) -> list[Page]:
        """The replies to a rendered page's XHR and fetch calls, in the order of the calls."""
        return list(map(self._part, self._rendering.responses if self._rendering else ()))

    @property
    def frames(self) -> list[Page]:
        """The page in each frame of a rendered page, including frames within frames."""
        frames = self._rendering.frames if self._rendering else ()
        return [self._part(replace(frame, rendering=Rendering())) for frame in frames]

    @property
    def screenshot(self) -> str | None:
        """The name of the saved picture of this page, if one was asked for."""
        picture = self._rendering and self._rendering.screenshot
        return file_name(picture, "image/png", "") if picture else None

    def files_to_save(self) -> dict[str, bytes]:
        """By name: its body if `save` was called, and its screenshot."""
        files = {self.saved_as: self.body} if self.saved_as else {}
        if self._rendering and self._rendering.screenshot and (name := self.screenshot):
            files[name] = self._rendering.screenshot
        for part in self._parts:
            files |= part.files_to_save()
        return files

    def unread_copy(self) -> Page:
        """A copy without the trees that have been built, so that it can be sent to another process."""
        response = Response(
            self.url, self.status, self.headers, self.body, self.media_type, rendering=self._rendering
        )
        return Page(
            response,
            self.options,
            depth=self.depth,
            referrer=self.referrer,
            seed=self.seed,
            fetched_at=self.fetched_at,
        )

    def json(self) -> Any:
        """The body read as JSON."""
        try:
            try:
                return json.loads(self.body)
            except UnicodeDecodeError:
                return json.loads(self.html)
        except json.JSONDecodeError as error:
            raise ValueError(f"the body ({self.media_type}) is not JSON: {error}") from None

    def save(self) -> str:
        """Keep the body as a file of the crawl. Returns the file's name, to put in an item."""
        self.saved_as = file_name(self.body, self.media_type, self.url)
        return self.saved_as

    def file(self, link: Link | str | None) -> str | None:
        """Stands in an item for a file to download. Exports give the file's name, or null if it failed.

        It is None if there is nothing to download, as when a selector matched nothing or found a data: URL.
        """
        if not isinstance(link, Link | str | None):
            raise UsageError(
                f"page.file() takes one link or URL, not a value of type {type(link).__name__}; "
                "for several, write [page.file(link) for link in page.links(css)]"
            )
        href = link.url if isinstance(link, Link) else link
        url = self.resolve(href) if href and href.strip() else None
        return url and placeholder(url)

    def resolve(self, href: str) -> str | None:
        """The absolute URL that `href` means on this page; None unless it is an http(s) URL."""
        if not self.is_html:
            return urls.resolve(href, self.url)
        return urls.resolve(href, self._base_url, self.encoding)

    @overload
    def follow(
        self,
        link: Link | str,
        parser: Callable[Concatenate[Page, P], object],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Request: ...
    @overload
    def follow(self, link: Link | str, parser: str | None = None, /, **arguments: object) -> Request: ...
    def follow(self, link: Link | str, parser: Any = None, /, *values: Any, **arguments: Any) -> Request:
        """A request for a link or a relative URL, whose page goes to `parser` (by default, `parse`)."""
        if not isinstance(link, Link | str):
            kind = "None" if link is None else f"a value of type {type(link).__name__}"
            raise UsageError(f"cannot follow {kind}; give a URL, or loop over page.links(css)")
        url = link.url if isinstance(link, Link) else self.resolve(link)
        if url is None:
            raise UsageError(f"cannot follow {link!r:.100}: not an http(s) URL; page.links() leaves such out")
        route = link._route if isinstance(link, Link) else route_in(link)
        request = Request.to(url, parser, values, arguments, is_followed_link=True)
        return request.with_route(route).routed(self.is_rendered)

    @overload
    def submit(
        self,
        form: str,
        fields: Mapping[str, FieldValue] | None,
        parser: Callable[Concatenate[Page, P], object],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Request: ...
    @overload
    def submit(
        self,
        form: str,
        fields: Mapping[str, FieldValue] | None = None,
        parser: str | None = None,
        /,
        **arguments: object,
    ) -> Request: ...
    def submit(
        self, form: str, fields: Any = None, parser: Any = None, /, *values: Any, **named: Any
    ) -> Request:
        """The request that a browser sends for a form, or for one of its buttons, with `fields` filled in."""
        limit = int(self.options.max_body_mb * MB)
        sent = submission(
            self._node, form, fields or {}, split_route(self.url)[0], self._base_url, self.encoding, limit
        )
        headers = dict(sent.headers)
        is_left_to_us = self.options.referer and "referer" not in map(str.lower, self.options.headers)
        if is_left_to_us and (referer := page_policy(self.tree, self.headers).referer(self.url, sent.url)):
            headers["Referer"] = referer
        request = Request.to(sent.url, parser, values, named)
        return request.replace(method=sent.method, headers=headers, body=sent.body).as_form()

    def __repr__(self) -> str:
        return f"<Page {self.status} {self.url}>"

    @property
    def _node(self) -> LexborNode:  # type: ignore[override]
        root = self.tree.root
        assert root is not None and root.parent is not None, "HTML parsing always gives a document"
        return root.parent

    @property
    def _page(self) -> Page:  # type: ignore[override]
        # An attribute would be a reference cycle, which would delay freeing the tree.
        return self

    @property
    def _is_xml(self) -> bool:
        """Whether this is XML other than XHTML. HTML that is sent as XML by mistake is read as XHTML."""
        return is_xml(self.media_type) and not self.is_html and not xhtml.has_html_root(self.html)

    @property
    def _base_url(self) -> str:
        if self._base is None:
            self._base = base_url(self.tree, self.url, self.encoding)
        return self._base

    def _part(self, response: Response) -> Page:
        part = Page(
            response,
            self.options,
            depth=self.depth,
            referrer=self.url,
            seed=self.seed,
            fetched_at=self.fetched_at,
        )
        self._parts.append(part)
        return part

    def _decode(self) -> tuple[str, str]:
        if self._decoded is None:
            decoder = decode_xml if is_xml(self.media_type) else decode
            self._decoded = decoder(self.body, self.headers.get("Content-Type"))
        return self._decoded

    def _parse(self) -> Tree:
        if self._is_xml:
            # Imported here to save the start-up time of lxml.
            from crawler.parsing.xml.document import selector_tree

            return selector_tree(self.html, self.options.max_nesting)
        if is_xml(self.media_type):
            return parse_html(xhtml.as_html(self.html), self.options.max_nesting)
        # The parser takes UTF-8. Most bodies are valid UTF-8 already, and need not be encoded again.
        is_valid_utf8 = self.encoding == "utf-8" and "\ufffd" not in self.html
        source = self.body.removeprefix(BOM_UTF8) if is_valid_utf8 else self.html
        return parse_html(source, self.options.max_nesting)

    def _embedded_links(self, scopes: list[LexborNode], known: list[Link]) -> list[Link]:
        """The links in what these nodes embed, each once, and only to URLs that `known` lacks."""
        if not may_embed(self.tree):
            return []
        found: dict[str, Link] = {}
        known_urls = {link.url for link in known}
        for node, url in embedded_links(scopes, self._base_url, self.encoding, self.options.max_nesting):
            if url not in known_urls and url not in found:
                found[url] = Link(url, nodes.text_of(node) or nodes.alt_text(node))
        return list(found.values())

    def _link(self, node: LexborNode) -> Link | None:
        if node.tag in ("a", "area", "frame", "iframe", "meta"):
            href = link_target(node)
            url = None if href is None else urls.resolve(href, self._base_url, self.encoding)
        else:
            href = node.attrs.get("href") or node.attrs.get("src")
            url = self.resolve(href) if href else None
        if url is None:
            return None
        text = nodes.text_of(node) or nodes.alt_text(node)
        route = link_route(href, self.tree) if href and "#" in href else ""
        link = Link(url + route if self.is_rendered else url, text)
        if route:
            object.__setattr__(link, "_route", route)
        return link

    def _xpath_tree(self) -> XPathTree:
        if self._xpath is None:
            # Imported here to save the start-up time of lxml, since few spiders use XPath.
            from crawler.parsing.html.xpath import XPathTree

            self._xpath = XPathTree.of_xml(self.html) if self._is_xml else XPathTree.of_html(self.tree)
        return self._xpath


def rendering_of(page: Page) -> Rendering:
    return page._rendering or Rendering()


def article_of(page: Page, form: Form) -> Article | None:
    # Imported here, since compiling its patterns would delay the start of every command.
    from crawler.parsing.subjects.article.reading import read_article

    if not page.is_html:
        return None
    return read_article(page.tree, page.metadata, page._locale, page.url, page.resolve, form)


def main_content(page: Page, form: Form) -> str:
    """What --content-css matches, or else the page without its menus, footers and the like."""
    css = page.options.content_css
    if css and (matches := page._converted(css, form)) is not None:
        return matches
    # Imported here to save start-up time.
    from crawler.parsing.content.choosing import choose_content

    region = choose_content(page.tree, page.metadata).region
    return "" if region is None else convert(region, page.resolve, form)

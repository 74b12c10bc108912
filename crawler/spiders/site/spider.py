"""Following every link of a site."""

from typing import get_args

from crawler.errors import UsageError
from crawler.http.media import is_html, is_xml
from crawler.model.request import Request
from crawler.options import Options
from crawler.parsing.documents.formats import extension_of, read_document, require_readers
from crawler.parsing.links.anchors import base_url, page_urls, refresh_url
from crawler.parsing.links.embedded import embedded_links, may_embed
from crawler.parsing.links.route_links import with_routes
from crawler.parsing.page import Page
from crawler.parsing.sitemaps import SitemapKind
from crawler.reasons import Reason
from crawler.spiders.site.items import document_items, page_items
from crawler.spiders.spider import Spider, SpiderOutput


class SiteSpider(Spider):
    """Gives one item for each HTML page, unless the options ask for products, articles or chunks."""

    seed_sitemap_kinds = get_args(SitemapKind)
    heeds_meta_robots = follows_every_link = True

    def check(self, options: Options) -> None:
        if options.extract == "product" and options.content:
            raise UsageError("--extract product gives no content; leave out --content and --chunks")
        if options.extract and (options.documents or options.content_css or options.content == "html"):
            raise UsageError("--extract cannot go with --documents, --content-css or --content html")
        if options.chunks and options.content != "markdown":
            raise UsageError(
                f"--chunks splits Markdown at its headings; leave out --content {options.content}"
            )
        if options.documents and not options.content:
            raise UsageError(
                "--documents gives the content of files; add --content text or --content markdown"
            )
        if options.documents:
            require_readers()
        super().check(options)

    def has_given_selectors(self, page: Page) -> bool:
        return bool(page.options.content_css) and page.is_html

    def wants(self, request: Request, media_type: str, options: Options) -> bool:
        if options.documents and extension_of(media_type, request.url):
            return True
        # Only its body tells whether XML is XHTML.
        return is_html(media_type) or (is_xml(media_type) and not media_type.startswith("image/"))

    def _parse(self, request: Request, page: Page) -> SpiderOutput:
        if not page.is_html:
            return _read_document(page)
        return SpiderOutput(page_items(page), urls=linked_urls(page))


def linked_urls(page: Page) -> list[str]:
    """The URL of every page that an HTML page leads to."""
    urls = page_urls(page.tree, page.url, page.encoding)
    if page.is_rendered:
        urls = with_routes(urls, page.tree, base_url(page.tree, page.url, page.encoding))
    if may_embed(page.tree):
        assert page.tree.root
        base = base_url(page.tree, page.url, page.encoding)
        embedded = embedded_links([page.tree.root], base, page.encoding, page.options.max_nesting)
        urls = list(dict.fromkeys([*urls, *(url for _, url in embedded)]))
    if "Refresh" in page.headers and (target := refresh_url(page.headers, page.url)):
        urls.append(target)
    return urls


def _read_document(page: Page) -> SpiderOutput:
    if not (page.options.documents and (extension := extension_of(page.media_type, page.url))):
        return SpiderOutput()
    document = read_document(page.body, extension, page.options.max_body_mb)
    items = document_items(page, document) if document else []
    is_unread = not document or (extension == "pdf" and not document.html)
    return SpiderOutput(items, withheld=[Reason.UNREAD_DOCUMENT] if is_unread else [])

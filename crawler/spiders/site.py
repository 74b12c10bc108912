"""The built-in spider, which crawls a whole site."""

from datetime import UTC, datetime
from html import escape
from typing import get_args

from crawler.http.media import is_html, is_xml
from crawler.model.request import Request
from crawler.options import Options
from crawler.parsing.content import metadata
from crawler.parsing.content.pdf import read_pdf
from crawler.parsing.links.anchors import base_url, page_urls, refresh_url
from crawler.parsing.links.embedded import embedded_links, may_embed
from crawler.parsing.links.route_links import with_routes
from crawler.parsing.page import Page, main_content
from crawler.parsing.sitemaps import SitemapKind
from crawler.spiders.items import item_json
from crawler.spiders.spider import Spider, SpiderOutput


class SiteSpider(Spider):
    """Follows every link, and gives one item for each HTML page."""

    seed_sitemap_kinds = get_args(SitemapKind)
    heeds_meta_robots = True

    def wants(self, request: Request, media_type: str, options: Options) -> bool:
        if options.documents and _may_be_pdf(media_type, request.url):
            return True
        # Only its body tells whether XML is XHTML.
        return is_html(media_type) or (is_xml(media_type) and not media_type.startswith("image/"))

    def _parse(self, request: Request, page: Page) -> SpiderOutput:
        if not page.is_html:
            if not (page.options.documents and _may_be_pdf(page.media_type, page.url)):
                return SpiderOutput()
            title, text = read_pdf(page.body)
            content = f"<pre>{escape(text)}</pre>" if page.options.content == "html" else text
            return SpiderOutput([item_json(_page_item(page, title) | {"content": content}, page.options)])
        tree = page.tree
        item = _page_item(page, metadata.title(tree), metadata.description(tree), metadata.language(tree))
        match page.options.content:
            case "html":
                matches = page.select(page.options.content_css) if page.options.content_css else ()
                item["content"] = "\n".join(match.html for match in matches) or page.html
            case "text" | "markdown" as form:
                item["content"] = main_content(page, form)
        if page.options.screenshot:
            item["screenshot"] = page.screenshot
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
        return SpiderOutput([item_json(item, page.options)], urls=urls)


def _page_item(
    page: Page, title: str | None, description: str | None = None, language: str | None = None
) -> dict[str, object]:
    return {
        "url": page.url,
        "status": page.status,
        "title": title,
        "description": description,
        "language": language,
        "depth": page.depth,
        "referrer": page.referrer,
        "seed": page.seed,
        "fetched_at": datetime.fromtimestamp(page.fetched_at, UTC).isoformat(timespec="seconds"),
    }


def _may_be_pdf(media_type: str, url: str) -> bool:
    is_named_pdf = url.partition("?")[0].lower().endswith(".pdf")
    return media_type.endswith(("/pdf", "/x-pdf")) or (is_named_pdf and media_type.endswith("/octet-stream"))

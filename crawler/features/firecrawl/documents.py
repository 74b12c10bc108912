"""A page as one of Firecrawl's documents."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Literal

from selectolax.lexbor import LexborNode

from crawler.errors import PageError
from crawler.http.media import is_html, is_xml
from crawler.parsing.content.choosing import choose_content
from crawler.parsing.content.markdown.conversion import convert
from crawler.parsing.content.markdown.editing import fragment
from crawler.parsing.content.markdown.images import use_real_sources
from crawler.parsing.documents.formats import extension_of, read_document
from crawler.parsing.html import nodes
from crawler.parsing.page import Page
from crawler.parsing.recognising.script_shells import is_script_shell
from crawler.reasons import Reason

Format = Literal["markdown", "html", "rawHtml", "links", "images", "screenshot"]
Document = dict[str, Any]

_OPEN_GRAPH = {"title": "ogTitle", "description": "ogDescription", "url": "ogUrl", "image": "ogImage"}
_OPEN_GRAPH |= {"site_name": "ogSiteName", "locale": "ogLocale"}
_OPEN_GRAPH |= {"article:published_time": "publishedTime", "article:modified_time": "modifiedTime"}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
# By whether the page was rendered.
_SHELL_WARNINGS = {
    False: "This page seems to be filled by its scripts, and was not rendered in a browser.",
    True: "This page was still almost empty in a browser. If it fills in later, give waitFor.",
}


@dataclass(frozen=True)
class Wanted:
    formats: Sequence[Format] = ("markdown",)
    only_main_content: bool = True
    # CSS selectors.
    include_tags: Sequence[str] = ()
    exclude_tags: Sequence[str] = ()
    # If not, a PDF is given as it is, in base64.
    reads_pdfs: bool = True


def is_for_readers(media_type: str, url: str) -> bool:
    """Whether a crawl that comes upon a file of this type gives a document for it."""
    is_text = media_type in ("text/plain", "text/markdown") or media_type.endswith(("xhtml+xml", "json"))
    return is_html(media_type) or is_text or is_office_or_pdf(media_type, url)


def is_office_or_pdf(media_type: str, url: str) -> bool:
    return extension_of(media_type, url) is not None


def document_of(page: Page, wanted: Wanted, source_url: str) -> Document:
    metadata: Document = {"sourceURL": source_url, "url": page.url, "statusCode": page.status}
    metadata["contentType"] = page.headers.get("Content-Type", page.media_type)
    if page.status >= 400:
        metadata["error"] = _PHRASES.get(page.status, f"Status {page.status}")
    document = _of_web_page(page, wanted) if page.is_html else _of_file(page, wanted)
    if lacking := [name for name in wanted.formats if name not in document]:
        document["warning"] = f"A file of the type {page.media_type} gives no {' and no '.join(lacking)}."
    elif document.get("markdown") == "":
        document.setdefault("warning", "No text was found on this page.")
    return document | {"metadata": document.get("metadata", {}) | metadata}


def _of_web_page(page: Page, wanted: Wanted) -> Document:
    formats, document = wanted.formats, Document()
    if "markdown" in formats or "html" in formats:
        document |= _contents(_region(page, wanted), page, formats)
    if "rawHtml" in formats:
        document["rawHtml"] = page.html
    if "links" in formats:
        document["links"] = list(dict.fromkeys(link.url for link in page.links()))
    if "images" in formats:
        use_real_sources(copy := fragment(page.tree.body.inner_html or "" if page.tree.body else ""))
        sources = (page.resolve(image.attrs.sget("src")) for image in copy.css('img[src]:not([src=""])'))
        document["images"] = list(dict.fromkeys(filter(None, sources)))
    if "screenshot" in formats and (name := page.screenshot):
        document["screenshot"] = f"data:image/png;base64,{b64encode(page.files_to_save()[name]).decode()}"
    if warning := page.rendering_problem or (is_script_shell(page) and _SHELL_WARNINGS[page.is_rendered]):
        document["warning"] = warning
    own = page.metadata
    described = {"title": own.title, "description": own.description, "language": own.language}
    described |= {name: own.opengraph.get(key) for key, name in _OPEN_GRAPH.items()}
    return document | {"metadata": {name: value for name, value in described.items() if value}}


def _region(page: Page, wanted: Wanted) -> LexborNode | None:
    """A copy of the part of the page that is wanted."""
    tree = page.tree
    if wanted.exclude_tags:
        # The selectors may name ancestors that the region lacks, so they are used on the whole page.
        tree = page.unread_copy().tree
        nodes.remove(nodes.outermost(_matches(tree.body, wanted.exclude_tags)))
    if wanted.include_tags:
        parts = nodes.outermost(_matches(tree.root, wanted.include_tags))
        return fragment("\n".join(map(_markup_of, parts)))
    if wanted.only_main_content:
        return choose_content(tree, page.metadata).region
    return tree.body.clone() if tree.body else None


def _matches(root: LexborNode | None, selectors: Sequence[str]) -> list[LexborNode]:
    return nodes.find_all(root, ", ".join(selectors)) if root else []


def _markup_of(part: LexborNode) -> str:
    """The parser would run inline parts together, and drop the tags of a row that has no table."""
    is_of_table = part.tag in ("tr", "td", "th", "thead", "tbody", "tfoot")
    return f"<table>{part.html}</table>" if is_of_table else f"<div>{part.html}</div>"


def _contents(region: LexborNode | None, page: Page, formats: Sequence[Format]) -> Document:
    document = Document()
    if "markdown" in formats:
        document["markdown"] = "" if region is None else convert(region, page.resolve, "markdown")
    if "html" in formats:
        document["html"] = "" if region is None else _cleaned_html(region, page)
    return document


def _cleaned_html(region: LexborNode, page: Page) -> str:
    nodes.remove(region.css("script, style, noscript, template"))
    nodes.make_urls_absolute(region, page.resolve)
    return region.html or ""


def _of_file(page: Page, wanted: Wanted) -> Document:
    kind = page.media_type
    if (extension := extension_of(kind, page.url)) == "pdf" and not wanted.reads_pdfs:
        return dict.fromkeys({"markdown", "rawHtml"} & {*wanted.formats}, b64encode(page.body).decode())
    if extension:
        if not ((read := read_document(page.body, extension, page.options.max_body_mb)) and read.html):
            raise PageError(Reason.BAD_DOCUMENT, f"no text can be read from this {extension.upper()} file")
        document = _contents(fragment(read.html), page, wanted.formats)
        document |= {"rawHtml": read.html} if "rawHtml" in wanted.formats else {}
        return document | {"metadata": {"title": read.title} if read.title else {}}
    if page.body and not (kind.startswith("text/") or kind.endswith(("json", "javascript")) or is_xml(kind)):
        raise PageError(Reason.BAD_DOCUMENT, f"a file of the type {kind} has no text to give")
    return {name: page.html for name in ("markdown", "rawHtml") if name in wanted.formats}

"""The items that the built-in spider makes of a page or a document."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from hashlib import blake2b
from typing import Any
from urllib.parse import unquote, urlsplit

from crawler.model.item import Item, as_item, copy_key
from crawler.model.spellings import normalized
from crawler.parsing.content import metadata
from crawler.parsing.content.markdown.conversion import Form, convert
from crawler.parsing.documents.markup import Document
from crawler.parsing.html.markup_guard import parse_html
from crawler.parsing.page import Page, article_of, main_content
from crawler.spiders.items import item_json
from crawler.spiders.site.product_identity import identify_product

Fields = dict[str, Any]
# What programs put in a document that was given no title.
_NO_TITLES = ("untitled", "(anonymous)", "powerpoint presentation")


def page_items(page: Page) -> list[str]:
    options, tree = page.options, page.tree
    if options.extract:
        subject = page.product() if options.extract == "product" else article_of(page, _form(page))
        return _keyed_items(page, asdict(subject), options.extract) if subject else []
    item = _fields(page, metadata.title(tree), metadata.description(tree), metadata.language(tree))
    if options.content:
        item |= {"modified_at": _modified_at(page), "content": _content(page)}
    if options.screenshot:
        item["screenshot"] = page.screenshot
    return _keyed_items(page, item) if options.content else [item_json(item, options)]


def document_items(page: Page, document: Document) -> list[str]:
    content, title = document.html, document.title
    if (title or "untitled").lower() in _NO_TITLES:
        title = unquote(urlsplit(page.url).path.rpartition("/")[2]) or None
    if page.options.content != "html" and (body := parse_html(content, page.options.max_nesting).body):
        content = convert(body, page.resolve, _form(page))
    return _keyed_items(page, _fields(page, title) | {"modified_at": _modified_at(page), "content": content})


def _form(page: Page) -> Form:
    return "text" if page.options.content == "text" else "markdown"


def _content(page: Page) -> str:
    if page.options.content != "html":
        return main_content(page, _form(page))
    matches = page.select(page.options.content_css) if page.options.content_css else ()
    return "\n".join(match.html for match in matches) or page.html


def _fields(
    page: Page, title: str | None, description: str | None = None, language: str | None = None
) -> Fields:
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


def _modified_at(page: Page) -> str:
    """When the page or its server says that it last changed, or else when it was fetched."""
    fetched_at = datetime.fromtimestamp(page.fetched_at, UTC)
    return min(next(_stated_times(page), fetched_at), fetched_at).isoformat(timespec="seconds")


def _stated_times(page: Page) -> Iterator[datetime]:
    texts = []
    if page.is_html:
        texts.append(page.metadata.opengraph.get("article:modified_time"))
        texts += (one.get("dateModified") for one in page.metadata.json_ld)
    for text in map(str, filter(None, [*texts, page.headers.get("Last-Modified")])):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(text) if text[0].isdigit() else parsedate_to_datetime(text)
            yield time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _keyed_items(page: Page, item: Fields, type_name: str | None = None) -> list[str]:
    """The item or its chunks, each with the key that it shares with its copies under other URLs."""
    texts = [as_item(item_json(one, page.options, type_name)) for one in _chunked(page, item)]
    if page.options.item_key or not (item.get("content") or type_name == "product"):
        return list(texts)
    home = (page.is_html and page.metadata.canonical) or page.url
    if type_name == "product":
        home, identity = identify_product(home, item)
    else:
        # Links within the page have its own URL.
        identity = [normalized(home), item["title"], item["content"].replace(f"{page.url}#", f"{home}#")]
    is_original = normalized(home) == normalized(page.url)
    digest = blake2b(json.dumps(identity).encode(), digest_size=16).hexdigest()
    return [
        Item.of(text, text.type_name, copy_key(f"{digest}.{place}", is_original=is_original))
        for place, text in enumerate(texts)
    ]


def _chunked(page: Page, item: Fields) -> list[Fields]:
    if not page.options.chunks:
        return [item]
    # This is an optional extra, so it cannot be imported at the top.
    from crawler.parsing.content.chunks import chunks_of

    return [
        item | {"content": chunk.content, "chunk_id": chunk.id, "headings": chunk.headings}
        for chunk in chunks_of(item["content"], normalized(page.url), page.options.chunks)
    ]

"""Writing a spec from a page. This is a command of the feature `learning`."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crawler.errors import CrawleryError, PageError, UsageError
from crawler.features.learning import learn as learning
from crawler.features.learning.listings import Links, find_detail_page, learn_links
from crawler.features.learning.search.candidates import evenly_sampled
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.similar_pages import WANTED_PAGES, find_similar, like_in_form, most_alike
from crawler.features.learning.spec_files import spec_for
from crawler.model.item import is_empty
from crawler.model.request import is_harmless_header
from crawler.model.urls import origin_of
from crawler.options import SECRET, flag
from crawler.parsing.page import Page
from crawler.service.definition import OneOrMore, Text, as_strings, with_secrets
from crawler.service.further_pages import FurtherPages
from crawler.service.single_page import PageLoader
from crawler.service.spec_saving import save_spec
from crawler.wording import pluralize

log = logging.getLogger(__name__)

Examples = dict[str, list[str]]


@dataclass(frozen=True)
class LearnedSpec:
    text: str
    # What it gives on the page that has the values.
    items: list[dict[str, object]]
    # The selector of the link to the next page.
    next: str | None
    # False for a saved page whose URL is not known.
    has_start: bool
    # By URL: what it gives on each of the other pages on which it was checked.
    checked: dict[str, list[dict[str, object]]]
    # The selector of a listing's links to the pages of its records, if the spec starts at such a listing.
    links: str | None


def learn(
    source: OneOrMore,
    fields: Mapping[str, str | Sequence[str]] | None = None,
    *,
    output: Text | None = None,
    url: str | None = None,
    **options: Any,
) -> LearnedSpec:
    """Make a spec from example values on a page or, without `fields`, from the page's repeated records."""
    if output and Path(output).suffix.lower() != ".toml":
        raise UsageError(f"a spec's name must end in .toml, and {output} does not")
    if not (sources := as_strings(source, "source")):
        raise UsageError("give the URL or the file of a page to learn from")
    options = with_secrets(options)
    examples = {name: as_strings(given, name) for name, given in (fields or {}).items()}
    learned = learn_with(PageLoader(None, options), sources, examples, options, url)
    if output:
        save_spec(Path(output), learned.text)
    return learned


def learn_with(
    loader: PageLoader,
    sources: list[str],
    examples: Examples,
    options: dict[str, Any],
    url: str | None = None,
) -> LearnedSpec:
    """`options` go into the spec, unless they may be secret."""
    pages = [_load(loader, one, None if index else url) for index, one in enumerate(sources)]
    is_saved = loader.is_file(sources[0])
    try:
        page, others, links = _sort_out(pages, examples, loader, Path(sources[0]) if is_saved else None)
        learned = learning.learn(page, examples, others)
    except PageError as error:
        raise CrawleryError(f"{pages[0].url}: {error}") from None

    known = [one.url for one, given in zip(pages, sources, strict=True) if not loader.is_file(given)]
    start = [pages[0].url] if url or (links and known) else known
    return _as_spec(learned, page, others, start, options, links)


def learn_list_with(
    loader: PageLoader, url: str, examples: Examples, options: dict[str, Any]
) -> LearnedSpec | None:
    """The examples are from one record of a list, and the spec gives them all. None if there is no list."""
    page = _load(loader, url, None)
    try:
        if not (
            learned := learning.learn_rows_like(page, examples) if examples else learning.learn(page, {})
        ):
            return None
        pager = page.links(learned.next)[:1] if learned.next else []
    except PageError as error:
        raise CrawleryError(f"{page.url}: {error}") from None
    next_urls = [link.url for link in pager if origin_of(link.url) == origin_of(page.url)]
    others = [one for url in next_urls if (one := FurtherPages(loader).fetch(url))]
    return _as_spec(learned, page, others, [page.url], options, None)


def _as_spec(
    learned: learning.Learned,
    page: Page,
    others: list[Page],
    start: list[str],
    options: dict[str, Any],
    links: Links | None,
) -> LearnedSpec:
    text = spec_for(learned, start, _without_secrets(options), links)
    checked = {other.url: _items(learned, other) for other in others}
    _warn_of_gaps(learned, checked)
    pager = links.next if links else learned.next
    return LearnedSpec(
        text, _items(learned, page), pager, bool(start), checked, links.to_details if links else None
    )


def _load(loader: PageLoader, source: str, url: str | None) -> Page:
    page = loader.load(source, url)
    if page.status >= 300 or not page.is_html:
        raise CrawleryError(
            f"{page.url} is not a web page to learn from: status {page.status}, {page.media_type}"
        )
    return page


def _sort_out(
    pages: list[Page], examples: Examples, loader: PageLoader, file: Path | None
) -> tuple[Page, list[Page], Links | None]:
    """The page that has the values, others of its kind, and the links to them if the first is a listing."""
    first, further = pages[0], FurtherPages(loader)
    if not examples or learning.are_rows(examples):
        return first, pages[1:], None
    page = next((one for one in pages[1:] if learning.has_values(one, examples)), None)
    if page and learning.has_values(first, examples) and most_alike(first, [page]):
        page = first
    page = page or (None if file else find_detail_page(first, examples, further.fetch)) or first
    given = [one for one in pages if one is not page]
    # One product's page may link to another's too, but is no listing.
    is_listed = page is not first and (
        page not in pages or not like_in_form(page.url, [first.url]) or not most_alike(page, [first])
    )
    links = learn_links(first, page, further.url_of(page)) if is_listed else None
    if others := given[1:] if links else given:
        return page, others, links
    if file:
        return page, [] if links else _saved_beside(file, page, loader), links
    return page, find_similar(page, further.fetch, links.urls if links else ()), links


def _saved_beside(file: Path, page: Page, loader: PageLoader) -> list[Page]:
    paths = [one for one in sorted(file.parent.iterdir()) if one.suffix == file.suffix and one.is_file()]
    found = []
    for path in evenly_sampled(paths, 2 * WANTED_PAGES) if file.suffix.lower() in (".html", ".htm") else ():
        with suppress(CrawleryError):
            found.append(loader.load(str(path.absolute())))
    return most_alike(page, found)[:WANTED_PAGES]


def _without_secrets(options: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in options.items() if name not in SECRET}
    headers = options.get("header", ())
    if harmless := tuple(one for one in headers if is_harmless_header(one.partition(":")[0].strip())):
        kept["header"] = harmless
    left_out = [f"--header {one.partition(':')[0]}" for one in headers if one not in harmless]
    if left_out := left_out + [flag(name) for name in options if name in SECRET - {"header"}]:
        log.warning("%s may be secret and is not in the spec; give it to `run` again", ", ".join(left_out))
    return kept


def _items(learned: learning.Learned, page: Page) -> list[dict[str, object]]:
    rows = Scope(page).rows(learned.rows) if learned.rows else [Scope(page)]
    return [{name: row.read(field) for name, field in learned.fields.items()} for row in rows]


def _warn_of_gaps(learned: learning.Learned, checked: dict[str, list[dict[str, object]]]) -> None:
    for name in learned.fields:
        if urls := [url for url, items in checked.items() if all(is_empty(item[name]) for item in items)]:
            log.warning(
                '"%s" is empty on %d of %s, such as %s',
                name,
                len(urls),
                pluralize(len(checked), "other page"),
                urls[0],
            )

"""Finding out whether a page is new: what it holds, less what is noise and what the run has seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from crawler.errors import PageError
from crawler.features.traps.content import pieces_of
from crawler.features.traps.echoes import TOKEN
from crawler.features.traps.links import PageLinks
from crawler.features.traps.noise import Noise
from crawler.features.traps.piece import Piece
from crawler.features.traps.redis_store import Novelty, TrapStore
from crawler.model.urls import site_of
from crawler.parsing.links.anchors import page_urls
from crawler.parsing.page import Page

# Reading a larger page would hold up its worker's other pages for seconds.
_MAX_BYTES = 3_000_000
_MAX_LINKS = 10_000


@dataclass(frozen=True, slots=True)
class Reading:
    links: PageLinks
    pieces: list[Piece]
    novelty: Novelty
    noise: Noise

    @property
    def is_new(self) -> bool:
        return bool(self.novelty.new_texts) or self.novelty.was_new

    @property
    def may_owe_to_noise(self) -> bool:
        """Whether it has anything that no other page had, if only a new combination of known pieces."""
        return self.is_new or self.novelty.sightings == 1


def read(page: Page, urls: list[str], store: TrapStore) -> Reading | None:
    """`urls` are the page's links. None if it cannot be read, and it must then be taken for new."""
    if len(page.body) > _MAX_BYTES or len(urls) > _MAX_LINKS:
        return None
    noise = store.noise(site_of(page.url))
    links = PageLinks(page.url, urls, noise.session_names)
    try:
        pieces = pieces_of(page, links)
    except PageError:
        return None
    return Reading(links, pieces, store.note_content(page.url, _texts(pieces, links, noise)), noise)


def read_twice(
    first: Reading, page: Page, fetch_again: Callable[[], Page | None], store: TrapStore
) -> Reading:
    """Learn noise from a second fetch, and judge the page again without it."""
    if not (other := fetch_again()) or len(other.body) > _MAX_BYTES:
        return first
    site = first.links.page.site
    # Other tasks may have learnt more in the meantime.
    noise = store.noise(site)
    if other.body == page.body and noise == first.noise:
        return first
    try:
        other_urls = page_urls(other.tree, other.url, other.encoding)
    except PageError:
        return first
    pattern, urls = first.links.page.pattern, list(first.links.internal)
    noise = noise.with_session_names_from(
        PageLinks(page.url, urls).internal.values(), PageLinks(page.url, other_urls).internal.values()
    )
    links, pieces = first.links, first.pieces
    if noise.session_names != first.noise.session_names:
        links = PageLinks(page.url, urls, noise.session_names)
        pieces = pieces_of(page, links)
    other_pieces = pieces_of(other, PageLinks(page.url, other_urls, noise.session_names))
    noise = noise.with_rules_from(pieces, other_pieces, pattern)
    if noise == first.noise:
        return first
    store.keep_noise(site, noise)
    texts = _texts(pieces, links, noise)
    again = store.note_content(page.url, texts)
    new_texts = again.new_texts | (first.novelty.new_texts & {text for text, _ in texts})
    return Reading(
        links, pieces, replace(first.novelty, new_texts=new_texts, sightings=again.sightings), noise
    )


def _texts(pieces: list[Piece], links: PageLinks, noise: Noise) -> set[tuple[str, str]]:
    """The forms in which pieces are compared: each without what repeats the URL, and as it was written."""
    url = links.page
    # The first page of each pattern is new.
    texts = {(url.pattern, url.pattern)}
    for _, kind, text, written in noise.remove(pieces, url.pattern):
        # A link is the same wherever it stands, and so is a thing in any view of a list or a calendar.
        is_site_wide = url.date or links.is_filtered_list or kind in ("link", "a ")
        prefix = f"{url.site if is_site_wide else url.pattern}\n{kind}\n"
        if links.is_filtered_list and kind not in ("link", "file"):
            # Filters put known words together in ever new ways, as in "small red shoes, sorted by price".
            words = set(TOKEN.findall(text))
            echoes = set(TOKEN.findall(written)) - words if text != written else ()
            texts |= {(prefix + word, prefix + word) for word in words}
            texts |= {(url.pattern, prefix + word) for word in echoes}
        else:
            texts.add((prefix + text, prefix + written))
    return texts

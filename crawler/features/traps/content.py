"""What a page holds, as a list of pieces: its texts, attributes, scripts, images and link targets."""

import re
from collections.abc import Iterator
from urllib.parse import unquote
from zlib import crc32

from selectolax.lexbor import LexborNode

from crawler.features.traps.echoes import TOKEN, Echoes
from crawler.features.traps.links import LONGEST_URL, PageLinks
from crawler.features.traps.piece import Piece
from crawler.features.traps.url_dates import Part
from crawler.features.traps.urls import SORT_COLUMNS, UrlParts, is_token
from crawler.model.urls import path_of, resolve
from crawler.parsing.links.anchors import anchors_of, base_url
from crawler.parsing.page import Page
from crawler.parsing.recognising.action_links.urls import CSRF_NAMES

_LINK_TAGS = frozenset({"a", "area", "link"})
_MEDIA_TAGS = frozenset({"img", "source", "video", "audio", "embed", "object", "iframe", "frame"})
_MEDIA_ATTRIBUTES = frozenset({"src", "srcset", "data-src", "data", "poster"})
_FILE_EXTENSION = re.compile(
    r"\.(?:png|jpe?g|gif|webp|avif|svg|tiff?|mp[34]|m4a|og[ag]|wav|webm|pdf|epub|zip|gz|docx?|xlsx?|csv|txt)\b",
    re.IGNORECASE,
)
_FILE_PATH = re.compile(r"[\w/\\.%~-]*")
_NUMBER = re.compile(r"\d[\d,.]*")
_LONE_NUMBER = re.compile(r"\W*\d[\d,.]*\W*")
_SAYS_HOW_MANY = re.compile(
    r"\b(?:results?|rows?|items?|products?|match\w*|hits?|records?|entries|found|showing|total|count"
    r"|treffer|ergebnis\w*|artikel|produkte?|résultats?|produits?|resultados?|productos?|risultati)\b|\(\d+\)",
    re.IGNORECASE,
)


# A text or an attribute as the tree has it. A page has thousands, and a plain tuple is the quickest to make.
_Value = tuple[
    int,  # Its place in the tree.
    str,  # Its element's tag.
    str,  # The attribute's name, or "" for a text.
    str,  # The text, or the attribute's value.
    str | None,  # The target of the link that it is part of.
    bool,  # Whether that link only filters the page's list.
]


def pieces_of(page: Page, links: PageLinks) -> list[Piece]:
    """Raises PageError if the page cannot be parsed."""
    return list(_Reader(page, links).pieces())


class _Reader:
    def __init__(self, page: Page, links: PageLinks) -> None:
        self._page, self._links, self._url = page, links, links.page
        self._base = base_url(page.tree, page.url, page.encoding)
        self._targets = anchors_of(page.tree, page.url, page.encoding).targets
        self._echoes = Echoes(links.page, links.steps, page.fetched_at)
        self._address = unquote(path_of(page.url))
        self._without_echoes: dict[str, str] = {}
        # A page has a token for the page before it and one for the page after it. More are a list of things.
        self._lists_tokens = sum(step.distance is None for step in links.steps.values()) > 2

    def pieces(self) -> Iterator[Piece]:
        values = list(self._values())
        self._echoes.find_grid(text for _, _, _, text, _, _ in values)
        follows_filter = False
        for place, tag, attribute, text, link, is_filter in values:
            kind = f"{tag} {attribute}"
            if attribute == "href" and link:
                yield from (Piece(place, "link", *forms) for forms in self._link_target(link))
                continue
            if tag in _MEDIA_TAGS and (attribute in _MEDIA_ATTRIBUTES or (attribute and "/" in text)):
                # A picture that is named after the URL's date or id is still another picture.
                yield Piece(place, "file", self._without_own_address(text), text)
                continue
            if "." in text and (attribute or tag in ("script", "style")):
                for number, name in enumerate(_file_names(text), 1):
                    yield Piece(place + number, "file", name, name)
            if self._links.is_filtered_list:
                is_beside_filter = follows_filter and len(text) < 20 and _LONE_NUMBER.fullmatch(text)
                follows_filter = follows_filter if attribute else is_filter
                # How many things each filter leaves says nothing that the list itself does not.
                if is_filter or is_beside_filter or (len(text) < 300 and _SAYS_HOW_MANY.search(text)):
                    text = _NUMBER.sub("", text)
            yield Piece(place, kind, self._reduced(text), text.lower())

    def _values(self) -> Iterator[_Value]:
        """In the order of the document. A loop is used because pages can nest deeper than Python's stack."""
        root = self._page.tree.root
        waiting: list[tuple[LexborNode, int, str, str | None, bool]] = []
        waiting += [(root, 0, "", None, False)] if root else []
        while waiting:
            node, place, parent_tag, link, is_filter = waiting.pop()
            tag = node.tag or ""
            if tag == "-text":
                yield (place, parent_tag, "", " ".join((node.text_content or "").split()), link, is_filter)
                continue
            attributes = node.attributes
            if tag in _LINK_TAGS and (href := attributes.get("href")):
                link = self._resolve(href)
            if self._links.is_filtered_list and tag in ("a", "li"):
                is_filter = self._only_filters(node)
            if tag == "img" and attributes.get("width") in ("0", "1"):
                tag = "tracking pixel"
            # A token against request forgery may be new each time, which a second fetch is slow to reveal.
            if tag in ("input", "meta") and CSRF_NAMES.fullmatch(
                (attributes.get("name") or "")[:100].lower()
            ):
                continue
            for name, value in attributes.items():
                yield (crc32(name.encode(errors="replace"), place), tag, name, value or "", link, is_filter)
            if tag == "template":
                yield (place, tag, "", node.html or "", link, is_filter)
            shown_tag = "a" if link else tag
            for child, child_place in reversed(_children(node, place)):
                waiting.append((child, child_place, shown_tag, link, is_filter))

    def _resolve(self, href: str) -> str | None:
        return self._targets.get(href) or resolve(href, self._base, self._page.encoding)

    def _only_filters(self, node: LexborNode) -> bool:
        anchors = [node] if node.tag == "a" else [child for child in node.iter() if child.tag == "a"]
        urls = [self._resolve(anchor.attrs.sget("href")) for anchor in anchors]
        return bool(urls) and all(self._links.internal.get(url or "") in self._links.views for url in urls)

    def _reduced(self, text: str) -> str:
        if (reduced := self._without_echoes.get(text)) is None:
            reduced = self._without_echoes[text] = self._echoes.remove(text)
        return reduced

    def _without_own_address(self, source: str) -> str:
        """A QR code or a visit counter is given the page's whole address."""
        path, mark, query = source.partition("?")
        if self._address == "/" or self._address not in unquote(query):
            return source
        return path + mark + self._reduced(query)

    def _link_target(self, url: str) -> Iterator[tuple[str, str]]:
        """What the link's target adds to the page's own URL: without what repeats that URL, and with it."""
        link = self._links.parts(url[:LONGEST_URL])
        if step := self._links.steps.get(link):
            if step.is_paging or self._url.date:
                return
            if step.distance:
                # A chain's links always lead the same distance, but those of an index or a tree do not.
                yield f"{self._url.pattern} {sorted(step.names)} {step.distance}", link.text()
            elif self._lists_tokens:
                yield link.text(), link.text()
            return
        added = list(self._added_parts(link))
        pairs = [f"{name}={value}".lower() for name, value in added if name[0] != "/"]
        if self._is_separate_thing(link):
            path = written_path = url.partition("?")[0]
        else:
            written_path = " ".join(value for name, value in added if name[0] == "/").lower()
            path = self._reduced(written_path)
        if any(pair.count(" ") > 3 for pair in pairs):
            # Such a value is a sentence, as an SQL query is, and filters vary it without end.
            queries = ["", *TOKEN.findall(" ".join(pairs))]
        else:
            # A list passes its filters on to its links in any order.
            queries = ["", *_single_values(pairs)] if self._links.is_filtered_list else [" ".join(pairs)]
        yield from ((f"{path} {self._reduced(query)}", f"{written_path} {query}") for query in queries)

    def _is_separate_thing(self, link: UrlParts) -> bool:
        """Whether it is a file or another site's page, which is content even if it is named after the URL."""
        own_path = "/".join(self._url.segments)
        if own_path and own_path in "/".join(link.segments):
            # It is this page in another format or language.
            return False
        return link.site != self._url.site or bool(_FILE_EXTENSION.search("".join(link.segments[-1:])))

    def _added_parts(self, link: UrlParts) -> Iterator[Part]:
        own, paging = self._url, link.paging_names
        is_same_section = link.section == own.section or not own.segments
        for name, value in link.parts:
            is_calendar_date = own.date and link.date and name in link.date.names
            if is_calendar_date and not is_token(value) and not re.search(r"[^\W\d_]{2}", value):
                continue
            if name[0] == "/":
                if value not in own.segments and name not in paging:
                    yield name, value
            elif not (is_same_section and name in paging):
                name = name.partition("#")[0] or "="
                if (name, value) not in own.pairs:
                    yield name, value


def _children(node: LexborNode, place: int) -> list[tuple[LexborNode, int]]:
    """The child elements and texts. A class keeps a place the same when other elements come before it."""
    children = []
    times: dict[str, int] = {}
    for child in node.iter(include_text=True):
        label = child.tag
        if label == "-text":
            if not (child.text_content or "").strip():
                continue
        elif not label or label[0] in "-_!":
            continue
        elif label != "body":
            attributes = child.attributes
            if name := attributes.get("name") or attributes.get("class"):
                label += name if name.replace("-", "").replace("_", "").isalpha() else ""
        count = times[label] = times.get(label, 0) + 1
        children.append((child, crc32(f"{label} {count}".encode(errors="replace"), place)))
    return children


def _single_values(pairs: list[str]) -> Iterator[str]:
    """Turns "colour=red,blue" into "colour=red" and "colour=blue"."""
    for pair in pairs:
        name, _, values = pair.partition("=")
        separator = r"\." if SORT_COLUMNS.fullmatch(values) else r"[,|]"
        yield from (f"{name}={value}" for value in re.split(separator, values))


def _file_names(text: str) -> Iterator[str]:
    for extension in _FILE_EXTENSION.finditer(text):
        backwards = _FILE_PATH.match(text[max(0, extension.start() - 200) : extension.start()][::-1])
        yield (backwards[0][::-1] if backwards else "") + extension[0]

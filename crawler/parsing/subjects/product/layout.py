"""Which parts of a shop's page are about its own product, and not about others, the basket or the shop."""

import re
from collections import Counter
from collections.abc import Callable

from selectolax.lexbor import LexborNode

from crawler.parsing.html import nodes
from crawler.parsing.subjects.product.listing_rows import listing_row_ids
from crawler.parsing.values.element_texts import names_of

_OTHER_PARTS = re.compile(
    r"related|similar|recommend|up-?sell|cross-?sell|also|accessor|recently|bestsell|suggest"
    r"|mini-?(cart|basket)|(cart|basket)[-_]?(mini|drawer|dropdown|summary|total|content|block|popup)"
    r"|block[-_]?cart|layer_cart|footer|mega-?menu|warranty|protection|newsletter"
)
_NOT_SHOWN = frozenset({"script", "style", "template", "noscript", "option", "textarea", "svg"})
_PICTURE = re.compile(r"\.(jpe?g|png|webp|gif|avif)\b", re.IGNORECASE)
_PICTURE_OR_HEADING = "img, h2, h3, h4, h5"
_LINKED_HEADING = ":is(h2, h3, h4, h5) a[href], a[href] :is(h2, h3, h4, h5)"
_LONGEST_CARD, _LINKS_OF_A_CARD, _SHORTEST_NAME = 700, 12, 20


class Layout:
    def __init__(
        self,
        body: LexborNode,
        title: LexborNode,
        own_urls: set[str],
        resolve: Callable[[str], str | None],
        *,
        is_declared_product: bool,
    ) -> None:
        self.body, self._own_urls, self._resolve = body, own_urls, resolve
        # By id: how many levels each element around the title is above it.
        self._around_title = {one.mem_id: level for level, one in enumerate([title, *nodes.ancestors(title)])}
        self._is_foreign: dict[int, bool] = dict.fromkeys(self._around_title, False)
        self._lengths: dict[int, int] = {}
        self._cards_in: dict[int, Counter[object]] = {}
        # The text nodes that are not blank, in the order of the page, and how many come before the title.
        self.texts: list[tuple[LexborNode, str]] = []
        self.title_position = 0
        for node in body.traverse(include_text=True):
            if node.mem_id == title.mem_id:
                self.title_position = len(self.texts)
            text = (node.text_content or "").strip() if node.is_text_node else ""
            if text and node.parent and node.parent.tag not in _NOT_SHOWN:
                self.texts.append((node, text))
        self._listing_rows = (
            set() if is_declared_product else listing_row_ids(body, self.texts, own_urls, resolve)
        )

    def length_of(self, node: LexborNode) -> int:
        """That of its text. Each of thousands of siblings may ask about their one parent."""
        if node.mem_id not in self._lengths:
            self._lengths[node.mem_id] = len(node.text(strip=True))
        return self._lengths[node.mem_id]

    def levels_from_title(self, node: LexborNode) -> int:
        """How far above the title the nearest element is that holds both."""
        around = (self._around_title.get(one.mem_id) for one in nodes.ancestors(node))
        return next(level for level in around if level is not None)

    def is_foreign(self, node: LexborNode) -> bool:
        """Whether the node is within a menu, the basket or the card of another product."""
        path = []
        while node.mem_id not in self._is_foreign and (parent := node.parent):
            path.append(node)
            node = parent
        verdict = self._is_foreign.get(node.mem_id, False)
        for one in reversed(path):
            verdict = self._is_foreign[one.mem_id] = verdict or self._is_other_part(one)
        return verdict

    def _is_other_part(self, node: LexborNode) -> bool:
        if not node.is_element_node:
            return False
        is_named = node.tag in (*_NOT_SHOWN, "nav", "footer") or _OTHER_PARTS.search(names_of(node))
        return bool(is_named) or node.mem_id in self._listing_rows or self._is_card(node)

    def _is_card(self, node: LexborNode) -> bool:
        """Whether it stands for another page. One that is alone must lead there by its heading."""
        parent = node.parent
        assert parent
        if parent.mem_id not in self._cards_in:
            cards = filter(self._looks_like_a_card, parent.iter())
            self._cards_in[parent.mem_id] = Counter(map(_kind_of, cards))
        count = self._cards_in[parent.mem_id][_kind_of(node)]
        is_like_an_entry = node.tag in ("li", "article") or re.search("item|card|tile", names_of(node))
        is_lone_card = count and is_like_an_entry and node.css_first(_LINKED_HEADING)
        return bool(count > 1 or is_lone_card) and self._looks_like_a_card(node)

    def _looks_like_a_card(self, node: LexborNode) -> bool:
        if not node.is_element_node or node.mem_id in self._around_title or not node.css_first("a[href]"):
            return False
        if not node.css_first(_PICTURE_OR_HEADING) or self.length_of(node) > _LONGEST_CARD:
            return False
        links = filter(_stands_for_a_product, node.css("a[href]")[:_LINKS_OF_A_CARD])
        return any(not self._is_own_link(link.attrs.sget("href")) for link in links)

    def _is_own_link(self, href: str) -> bool:
        return bool(_PICTURE.search(href)) or self._resolve(href) in (None, *self._own_urls)


def _stands_for_a_product(link: LexborNode) -> bool:
    is_heading = link.parent and link.parent.tag in ("h2", "h3", "h4", "h5")
    return (
        bool(is_heading or link.css_first(_PICTURE_OR_HEADING)) or len(link.text(strip=True)) > _SHORTEST_NAME
    )


def _kind_of(node: LexborNode) -> object:
    return node.tag, node.attrs.sget("class").strip().partition(" ")[0].rstrip("0123456789")

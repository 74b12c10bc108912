"""Telling one text from the teasers of a listing, the posts of a thread and the blocks of a landing page."""

import re
from collections import Counter, defaultdict
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler.parsing.content.article_body import clutter
from crawler.parsing.content.article_body.passages import Passage, holders_of, length_of
from crawler.parsing.content.page_kinds import Claim
from crawler.parsing.html import nodes

# In characters.
_LEAST_PROSE = {Claim.DECLARED: 100, Claim.HINTED: 200, Claim.NONE: 400}
_POST_SIGNS = 'time, [class*="author" i], [class*="user" i], [class*="avatar" i], [class*="date" i]'
_TEASER_SIGNS = (
    ':is(h1, h2, h3, h4, h5) a[href]:not([href^="#"]), a[href] :is(h2, h3, h4, h5), [class*="price" i]'
)
_LEAST_TEASERS, _LEAST_LINKED_HEADINGS, _LEAST_PRICES = 3, 6, 5
_LONGEST_TEASER, _LONG_TEXT = 700, 4000
_PRICE = re.compile(r"[$€£¥₹]\s?\d|\d\s?[$€£¥₹₽]")


def has_enough_prose(passages: list[Passage], claim: Claim) -> bool:
    return length_of(one for one in passages if one.is_prose) >= _LEAST_PROSE[claim]


def is_one_text(passages: list[Passage], claim: Claim) -> bool:
    """Whether the passages that are kept make an article, and the others are only what surrounds it."""
    kept, left_out = [one for one in passages if one.is_kept], [one for one in passages if not one.is_kept]
    if not has_enough_prose(kept, claim):
        return False
    if claim is Claim.DECLARED:
        return True
    if _is_mostly_teasers(passages):
        return False
    if _is_in_records([one for one in kept if one.is_prose]):
        return False
    # A shop's category may have a text under its products, and a long review may have a box of offers.
    prices = sum(bool(_PRICE.search(one.text)) for one in left_out if not one.is_prose)
    if prices >= _LEAST_PRICES and not (claim is Claim.HINTED and _longest_text(kept) > _LONG_TEXT):
        return False
    if claim is Claim.HINTED:
        return True
    article = holders_of(kept)
    unexplained = (one for one in left_out if not clutter.is_named(one, clutter.NAMES, article))
    return length_of(unexplained) < length_of(kept)


def _is_mostly_teasers(passages: list[Passage]) -> bool:
    """Whether many headings are links, and no element has more paragraphs than a teaser does."""
    if sum(one.is_heading and one.is_mostly_links for one in passages) < _LEAST_LINKED_HEADINGS:
        return False
    return _longest_text(passages) < _LONGEST_TEASER


def _longest_text(passages: list[Passage]) -> int:
    """The most prose that one element has as its own paragraphs."""
    lengths: Counter[int] = Counter()
    for passage in passages:
        lengths[passage.container.mem_id] += passage.length if passage.is_prose else 0
    return max(lengths.values())


def _is_in_records(prose: list[Passage]) -> bool:
    """Whether most of it is in like siblings that each have a linked heading, a date or an author."""
    lengths: Counter[int] = Counter()
    groups: dict[object, list[LexborNode]] = defaultdict(list)
    for passage in prose:
        for node in (passage.block, *islice(nodes.ancestors(passage.block), 6)):
            if node.mem_id not in lengths and node.tag != "p" and (parent := node.parent):
                groups[parent.mem_id, node.tag, node.attrs.sget("class").partition(" ")[0]].append(node)
            lengths[node.mem_id] += passage.length
    most = length_of(prose) * 0.6
    for group in groups.values():
        if len(group) > 1 and sum(lengths[node.mem_id] for node in group) > most:
            posts = sum(bool(node.css_first(_POST_SIGNS)) for node in group)
            teasers = sum(bool(node.css_first(_TEASER_SIGNS)) for node in group)
            if posts == len(group) or teasers >= max(_LEAST_TEASERS, len(group) * 0.8):
                return True
    return False

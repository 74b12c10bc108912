"""Deciding whether a region holds an article, and removing what is no part of it."""

from selectolax.lexbor import LexborNode

from crawler.parsing.content.article_body import corrections, shape
from crawler.parsing.content.article_body.passages import Passage, holders_of, passages_of
from crawler.parsing.content.article_body.verdicts import judge
from crawler.parsing.content.page_kinds import Claim
from crawler.parsing.html import nodes

# A longer page is a book or a list, on which trafilatura's time would grow faster than the page.
_MAX_PASSAGES = 3000


def cut_to_article(region: LexborNode, claim: Claim) -> bool:
    """Returns whether the region holds an article. If it does not, it stays whole."""
    passages = passages_of(region)
    if len(passages) > _MAX_PASSAGES or not shape.has_enough_prose(passages, claim):
        return False
    judge(region, passages)
    corrections.keep_overlooked_prose(passages)
    corrections.drop_named_clutter(passages)
    if not shape.is_one_text(passages, claim):
        return False
    corrections.keep_what_lies_within(passages)
    corrections.keep_title_and_lead(passages)
    corrections.match_headings_to_their_text(passages)
    _remove_the_rest(region, passages)
    return True


def _remove_the_rest(region: LexborNode, passages: list[Passage]) -> None:
    kept = [one for one in passages if one.is_kept]
    article, clutter = holders_of(kept), holders_of(one for one in passages if not one.is_kept)
    _remove_beyond(kept[0].block, region, "prev")
    _remove_beyond(kept[-1].block, region, "next")
    mixed = [region]
    for node in mixed:
        for child in [one for one in node.iter(include_text=True) if one.mem_id in clutter]:
            # A figure keeps its picture, even without its caption.
            if child.mem_id in article or (child.tag == "figure" and node.mem_id in article):
                mixed.append(child)
            else:
                nodes.remove([child])


def _remove_beyond(block: LexborNode, region: LexborNode, side: str) -> None:
    """Pictures before the first passage and after the last stay only if they are right beside it."""
    for node in nodes.ancestors(block) if block.mem_id != region.mem_id else ():
        if node.mem_id == region.mem_id:
            break
        while (sibling := getattr(node, side)) is not None:
            nodes.remove([sibling])

"""Correcting trafilatura's verdicts by the markup, since losing content is worse than keeping clutter."""

from collections import defaultdict
from itertools import islice

from crawler.parsing.content.article_body import clutter
from crawler.parsing.content.article_body.passages import Passage, holders_of, length_of
from crawler.parsing.html import nodes

# A name such as "subscriber-content" is no sign of clutter on an element with this share of the text.
_SHARE_OF_A_BODY = 0.25
_STRUCTURE = frozenset({"pre", "td", "th", "dt", "dd", "summary", "caption"})


def keep_overlooked_prose(passages: list[Passage]) -> None:
    """Trafilatura sometimes settles on a teaser or a note, and misses the text itself."""
    kept = [one for one in passages if one.is_kept]
    article, found = holders_of(kept), length_of(kept)
    groups: dict[int, list[Passage]] = defaultdict(list)
    for passage in passages:
        if not passage.is_kept and passage.is_prose and not clutter.is_named(passage, clutter.NAMES, article):
            groups[passage.container.mem_id].append(passage)
    overlooked = sum(map(length_of, groups.values()))
    for group in groups.values():
        if overlooked > found * 2 or length_of(group) > found / 2:
            for passage in group:
                passage.is_kept = True


def drop_named_clutter(passages: list[Passage]) -> None:
    kept = [one for one in passages if one.is_kept]
    lengths: dict[int, int] = defaultdict(int)
    for passage in kept:
        for node in (passage.block, *islice(nodes.ancestors(passage.block), clutter.LEVELS_SEARCHED)):
            lengths[node.mem_id] += passage.length
    least = length_of(kept) * _SHARE_OF_A_BODY
    article = {id for id, length in lengths.items() if length >= least}
    for passage in kept:
        if clutter.is_named(passage, clutter.SURE_NAMES, article) or clutter.points_elsewhere(passage):
            passage.is_kept = passage.block.tag == "pre"


def keep_title_and_lead(passages: list[Passage]) -> None:
    article = holders_of(one for one in passages if one.is_kept)
    before = passages[: next(index for index, one in enumerate(passages) if one.is_kept and one.is_prose)]
    title = max((index for index, one in enumerate(before) if one.block.tag == "h1"), default=None)
    first_kept = next((index for index, one in enumerate(before) if one.is_kept), len(before))
    for passage in before[first_kept if title is None else min(title, first_kept) :]:
        is_wanted = passage.is_prose or passage.block.tag in _STRUCTURE
        if is_wanted and not clutter.is_named(passage, clutter.NAMES_BEFORE_THE_TEXT, article):
            passage.is_kept = True
    if title is not None:
        before[title].is_kept = True


def keep_what_lies_within(passages: list[Passage]) -> None:
    """Between the article's paragraphs, only clutter and stray links stay out."""
    kept = [index for index, one in enumerate(passages) if one.is_kept]
    prose = [index for index in kept if passages[index].is_prose]
    article = holders_of(passages[index] for index in kept)
    containers = {passages[index].container.mem_id for index in prose}
    heading = ""
    for index in range(prose[0], len(passages)):
        passage = passages[index]
        tag = passage.block.tag
        heading = passage.text if passage.is_heading else heading if tag == "li" else ""
        if passage.is_kept or passage.is_heading or clutter.points_elsewhere(passage):
            continue
        is_beside_prose = any(one.mem_id in containers for one in islice(nodes.ancestors(passage.block), 4))
        is_listed_link = tag == "li" and bool(heading) and not clutter.FURTHER_READING.search(heading)
        if index > kept[-1]:
            is_in_the_text = any(
                one.mem_id in containers for one in islice(nodes.ancestors(passage.block), 3)
            )
            is_wanted = (is_beside_prose and tag in _STRUCTURE) or (is_in_the_text and is_listed_link)
        elif tag == "li" and passage.is_mostly_links:
            is_wanted = is_listed_link
        else:
            is_short_text = tag in ("p", "li") and not passage.is_mostly_links
            is_question = passage.text.endswith("?") and not passage.link_length
            is_wanted = passage.is_prose or tag in _STRUCTURE or is_short_text or is_question
        is_own_note = is_beside_prose and clutter.is_note(passage)
        passage.is_kept = is_own_note or (is_wanted and not clutter.is_named(passage, clutter.NAMES, article))


def match_headings_to_their_text(passages: list[Passage]) -> None:
    """A heading stays if the passage after it does, and goes if nothing stays after it."""
    article = holders_of(one for one in passages if one.is_kept)
    first = next(index for index, one in enumerate(passages) if one.is_kept)
    is_next_kept = has_text = False
    for passage in reversed(passages[first:]):
        if passage.is_heading and passage.block.tag != "h1":
            if passage.is_kept:
                passage.is_kept = has_text or passage.is_prose
            elif is_next_kept and not passage.is_mostly_links:
                passage.is_kept = not clutter.is_named(passage, clutter.NAMES, article)
        is_next_kept = passage.is_kept
        has_text = has_text or passage.is_kept

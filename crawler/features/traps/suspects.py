"""Which pages could be part of a trap. Every page is asked about, so this looks only at URLs, and briefly."""

import re

from crawler.features.traps.urls import WORD, parts_of
from crawler.model.patterns import url_pattern
from crawler.model.queued_request import QueuedRequest
from crawler.model.urls import path_of
from crawler.options import Options

# Only a chain of "next" links leads this far from a seed.
_SUSPECT_DEPTH = 30
_FEWEST_REARRANGING_LINKS = 5
_PAGER_OR_TOKEN = re.compile(r"[?;]|page[-/_]?\d|(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)[A-Za-z0-9]{16}")
# A year, or a date without separators.
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?:\d{4})?(?!\d)")
# A path such as "/item/1984.html", whose only number is an id although it looks like a year.
_NUMBERED_FILE = re.compile(r"\D*/\d{4}\.html?")


def is_suspect(queued: QueuedRequest, options: Options) -> bool:
    if queued.role != "page" or not queued.referrer or queued.extras.get("method", "GET") != "GET":
        return False
    return may_be_in_trap(queued.url, queued.referrer, queued.depth) and not is_exempt(queued.url, options)


def is_exempt(url: str, options: Options) -> bool:
    return any(url_pattern(text, is_untrusted=options.untrusted).search(url) for text in options.not_trap)


def may_be_in_trap(url: str, referrer: str, depth: int) -> bool:
    return may_be_in_chain(url, depth) or _rearranges(path_of(url), path_of(referrer).partition("?")[0])


def may_be_in_chain(url: str, depth: int) -> bool:
    """Whether the URL is a suspect by itself, whatever page has led to it."""
    path = path_of(url)
    if depth >= _SUSPECT_DEPTH or "#" in url or _PAGER_OR_TOKEN.search(path):
        return True
    return bool(_YEAR.search(path) and not _NUMBERED_FILE.fullmatch(path) and parts_of(url).date)


def has_rearranging_links(url: str, links: list[str]) -> bool:
    """Whether several of a page's links rearrange its path in turn, as the filters of a list do."""
    path = path_of(url)
    return sum(_rearranges(path_of(link), path) for link in links) >= _FEWEST_REARRANGING_LINKS


def _rearranges(path: str, referrer: str) -> bool:
    """Whether a path is mostly its referrer's, as with filters in the path or broken relative links."""
    words, known = WORD.findall(path), WORD.findall(referrer)
    if len(words) < 3:
        return False
    if len(words) > len(known) > 1 and set(known) <= set(words):
        return True
    segments, known_segments = path.strip("/").split("/"), referrer.strip("/").split("/")
    is_sibling = segments[:-1] == known_segments[:-1]
    is_parent = segments == known_segments[: len(segments)]
    return len(segments) > 2 and not (is_sibling or is_parent) and len({*segments} - {*known_segments}) <= 1

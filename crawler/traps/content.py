"""What a page holds, as a set of short texts. The page is repetitive if the crawl has seen them all before.

Texts are compared exactly, so two products that differ in one digit are different pages. Only what is known
to vary by itself is masked: dates, times and tokens.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from crawler.parsing.page import Page
from crawler.traps.urls import DATE, TOKEN, UrlParts

# A page with more texts than this is taken to have something new.
MAX_TEXTS = 5000

_MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
    r"\b\.?"
)
_DAY = r"(?:\d\d?(?:st|nd|rd|th|\.)?,? )?"
_VARIES_BY_ITSELF = re.compile(
    rf"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:{_DAY}{_MONTH},? {_DAY}\d{{4}}\b|{DATE.pattern})"
    r"|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
    r"|(?<![\d.])\d++(?:\.\d++)? ?(?:ms|secs?|seconds)\b|(?<![\d.])\d++\.\d++ ?s\b"
    rf"|{TOKEN.pattern}",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
_COUNT = re.compile(r"(?<![\w.,])\d{1,3}(?![\w.,]?\d|\w)")
# A value of this length is not the id of a page. It is more likely a whole query, or another URL.
_LONG_VALUE = 20
# A parameter that this many links share is the site's state, such as a session id, and names no page.
_SHARED_BY_LINKS = 3
_SHORT_LINE = 200


def texts_of(page: Page, links: Iterable[str], *, is_combination: bool) -> set[str] | None:
    """None if the page has too many. `is_combination` says that its URL only recombines known parameters."""
    url = UrlParts.of(page.url)
    lines = list(islice(dict.fromkeys(_lines(page)), MAX_TEXTS + 1))
    if len(lines) > MAX_TEXTS:
        return None
    masked = _VARIES_BY_ITSELF.sub("*", "\n".join(_without_echoes(lines, url, is_combination))).split("\n")
    if url.has_date_in_query or DATE.search(url.path):
        # This is for dates in other languages, such as "März 2031".
        masked = [
            re.sub(r"\d+", "*", line) if len(line) < 40 and _YEAR.search(line) else line for line in masked
        ]
    return {f"{url.shape} {line}" for line in masked} | set(_link_targets(url, links))


def _lines(page: Page) -> Iterator[str]:
    """A link's text is kept apart, or a product would count as seen once other pages had linked to it."""
    tree = page.tree.clone()
    tree.strip_tags(["script", "style", "template"], recursive=True)
    for image in tree.css("img[src]"):
        yield f"image {image.attrs.sget('src').partition('?')[0] or image.attrs.sget('src')}"
    for link in tree.tags("a"):
        if not (text := " ".join(link.text().split())).isdecimal():
            yield f"link {text}"
    tree.strip_tags(["a"], recursive=True)
    yield from (" ".join(text.split()) for text in tree.text(separator="\0").split("\0"))


def _without_echoes(lines: list[str], url: UrlParts, is_combination: bool) -> list[str]:
    """Leave out what only repeats the URL, such as "3 results for red, small"."""
    values = [" ".join(value.split()) for _, value in url.pairs]
    if long_values := [value[:_LONG_VALUE] for value in values if len(value) > _LONG_VALUE]:
        lines = [line for line in lines if not any(value in line for value in long_values)]
    if is_combination and any(values):
        echo = re.compile(
            rf"(?<!\w)(?:{'|'.join(map(re.escape, filter(None, values)))})(?!\w)", re.IGNORECASE
        )
        lines = [_COUNT.sub("*", line) for line in lines if len(line) > _SHORT_LINE or not echo.search(line)]
    return lines


def _link_targets(page: UrlParts, links: Iterable[str]) -> Iterator[str]:
    """The path of each link to another shape of URL, and each parameter that may say which page it is."""
    targets = list(map(UrlParts.of, links))
    sharing = Counter(pair for target in targets for pair in set(target.pairs))
    shape, own_pairs = page.shape, set(page.pairs)
    for target in targets:
        if target.shape != shape:
            path = target.site + TOKEN.sub("*", DATE.sub("*", target.path))
            yield path
            for pair in () if target.has_date_in_query else target.pairs:
                is_state = pair in own_pairs or sharing[pair] >= _SHARED_BY_LINKS
                if not is_state and len(pair[1]) <= _LONG_VALUE and not TOKEN.search(pair[1]):
                    yield f"{path}?{pair[0]}={pair[1]}"

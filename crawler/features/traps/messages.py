"""What users are told about traps, and about the patterns that fill a queue."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable

from crawler.features.traps.urls import parts_of, shape_of
from crawler.model.urls import path_of, site_of


def describe_trap(pattern: str, example: str, *, was_skipped: bool) -> str:
    found = f"{pattern} keeps linking to itself while its pages bring nothing new, as at {example}"
    regex = shlex.quote(_regex_for(pattern, example))
    if was_skipped:
        return f"{found}; it was skipped as a trap, which --not-trap {regex} overrides"
    return f"{found}; it may be a trap, which --exclude {regex} would leave out"


def _regex_for(pattern: str, example: str) -> str:
    """A regular expression that finds the pattern's URLs, and perhaps more."""
    if pattern.partition("/")[2].startswith("**"):
        return re.escape(site_of(example))
    # The example has the path as it is written in URLs, with its escapes.
    path = path_of(example).partition("?")[0]
    segments = path.split("/")[: len(parts_of(example).section) + 1]
    start = re.escape("/".join(segments) or "/")
    start = re.sub(r"(?<!%)(?<!%.)[A-Za-z]*\d\w*", r"\\w+", start)
    if "/**" in pattern:
        return start + ("/.*\\?" if "?" in pattern else "/")
    return start + "/?" * (path != "/" and path.endswith("/")) + "\\?" * ("?" in pattern)


def _pattern_with_names(url: str) -> str:
    """The site and the path with "*" for each number, and the names of the parameters."""
    parts = parts_of(url)
    query = "&".join(f"{name}=*" for name in sorted({name for name, _ in parts.pairs}))
    return f"{parts.site}/{'/'.join(map(shape_of, parts.segments))}{'?' * bool(query)}{query}"


def commonest_patterns(urls: Iterable[str], count: int) -> list[tuple[str, float, str]]:
    """Each with its share of the URLs, and an example."""
    totals: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for url in urls:
        pattern = _pattern_with_names(url)
        totals[pattern] += 1
        examples.setdefault(pattern, url)
    return [
        (pattern, total / totals.total(), examples[pattern]) for pattern, total in totals.most_common(count)
    ]

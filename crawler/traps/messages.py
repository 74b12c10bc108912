"""What users are told about traps, and about the patterns that fill a queue."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable

from crawler.model.urls import path_of
from crawler.traps.urls import UrlParts


def describe_trap(pattern: str, example: str, *, was_skipped: bool) -> str:
    found = f"{pattern} keeps linking to itself while its pages bring nothing new, as at {example}"
    regex = shlex.quote(_regex_for(pattern, example))
    if was_skipped:
        return f"{found}; it was skipped as a trap, which --not-trap {regex} overrides"
    return f"{found}; it may be a trap, which --exclude {regex} would leave out"


def _regex_for(pattern: str, example: str) -> str:
    """A regular expression that finds the pattern's URLs, and perhaps more."""
    path, mark, query = pattern[pattern.index("/") :].partition("?")
    # The example has the path as it is written in URLs, with its escapes.
    start = (
        ""
        if path == "/**"
        else re.sub(r"(?<!%)(?<!%.)[A-Za-z]*\d\w*", r"\\w+", re.escape(path_of(example).partition("?")[0]))
    )
    name = re.match(r"([\w.-]+)=", query)
    return start + (r"\?" if mark else "") + (f".*{re.escape(name[1])}=" if name else "")


def commonest_patterns(urls: Iterable[str], count: int) -> list[tuple[str, float, str]]:
    """Each with its share of the URLs, and an example."""
    totals: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for url in urls:
        pattern = UrlParts.of(url).pattern
        totals[pattern] += 1
        examples.setdefault(pattern, url)
    return [
        (pattern, total / totals.total(), examples[pattern]) for pattern, total in totals.most_common(count)
    ]

"""Turning the rows of a seed list into seeds, and describing the rows that are bad."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from crawler.errors import UsageError
from crawler.model.request import Request
from crawler.model.urls import without_secrets
from crawler.options import DEFAULTS
from crawler.spiders.seeds.lengths import MAX_SEED_LENGTH, length_problem
from crawler.spiders.seeds.rows import Line, read_lines, split_rows, unwrap
from crawler.spiders.seeds.sniffing import Layout, find_layout
from crawler.spiders.seeds.typed_urls import WITH_SCHEME, is_url, typed_seed

# After this many bad lines, one last entry counts the rest.
MAX_PROBLEMS = 100
_LINE_TOO_LONG = f"it has more than {MAX_SEED_LENGTH:,} bytes, which is too long for a line of seeds"
# The layout is worked out from this many lines with a URL, however many comments come before them.
_SAMPLE_URLS = 200
_MAX_SAMPLE_LINES = 20_000
_MAX_SAMPLE_CHARACTERS = 4_000_000

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
# Most URLs in a long list are already as the URL parser would leave them, and skipping it saves time.
_ALREADY_RESOLVED = re.compile(
    rf"https?://(?:(?:(?!xn--)[a-z0-9-]++\.)++[a-z]++|(?:{_OCTET}\.){{3}}{_OCTET})"
    r"(?::(?!80/|443/)[1-9]\d{0,3})?(?:/(?!\.)[\w.~-]*+)++(?:\?[\w.~=&%+-]*+)?",
    re.ASCII,
)
_WORD_BOUNDARY = re.compile(r"[\s,;|]")
_BULLET = re.compile(r"\A(?:[-*•]|\d+[.)])\s+")
_REMARK = re.compile(r"\s+(?:#|//\s|[-–—]\s|\()|\s\s|\t")
# In "/Report - 2024.pdf" and "/photo (1).jpg", what looks like a remark is the rest of a file's name.
_FILE_NAME_WITH_SPACES = re.compile(r"\S+ [^#\t]*\.[a-zA-Z]\w{1,3}")


def read_seeds(
    source: str, problems: list[str], max_url_length: int = DEFAULTS.max_url_length
) -> Iterator[Request]:
    """The seeds in a text or CSV file, or in standard input for "-", read as they are needed.

    Bad lines are described in `problems`. If the file cannot be read, or could be read in two ways,
    this call raises CrawleryError before any seed is given.
    """
    name = "standard input" if source == "-" else source
    bad_lines = _BadLines(name, problems)
    lines = read_lines(source, name, MAX_SEED_LENGTH, lambda number: bad_lines.add(number, _LINE_TOO_LONG))
    sample, urls, size = [], 0, 0
    for number, text in islice(lines, _MAX_SAMPLE_LINES):
        sample.append((number, text))
        urls += not text.startswith("#") and re.search(r"://|\w\.[a-zA-Z]", text) is not None
        size += len(text)
        if urls == _SAMPLE_URLS or size > _MAX_SAMPLE_CHARACTERS:
            break
    return _seeds(chain(sample, lines), find_layout(sample, name), max_url_length, bad_lines)


class _BadLines:
    def __init__(self, name: str, problems: list[str]) -> None:
        self._name, self._problems = name, problems
        self._count = self._last_problem = 0

    def add(self, number: int, problem: str) -> None:
        self._count += 1
        if self._count <= MAX_PROBLEMS + 1:
            self._last_problem = len(self._problems)
            self._problems.append(f"{self._name} line {number}: {problem}")
        else:
            self._problems[self._last_problem] = (
                f"{self._name}: and {self._count - MAX_PROBLEMS:,} more bad lines"
            )


def _seeds(
    lines: Iterator[Line], layout: Layout, max_url_length: int, bad_lines: _BadLines
) -> Iterator[Request]:
    for number, cells in split_rows(lines, layout.separator):
        if number < layout.first_line or cells == layout.header:
            continue
        try:
            cell = _url_cell(cells, layout) if layout.separator else cells[0]
            if len(cell) <= max_url_length and _ALREADY_RESOLVED.fullmatch(cell):
                yield Request.from_fields(url=cell)
                continue
            for seed in [_listed_seed(url) for url in _urls_in(cell, layout)]:
                if problem := length_problem(seed, max_url_length):
                    bad_lines.add(number, problem)
                else:
                    yield seed
        except UsageError as error:
            bad_lines.add(number, str(error))


def _url_cell(cells: list[str], layout: Layout) -> str:
    cell, *after = cells[layout.column :] or [""]
    if not cell:
        raise UsageError(f"column {layout.column + 1} has no URL")
    is_too_wide = after and len(cells) > layout.width and layout.separator != "\t"
    if is_too_wide and is_url(cell) and _has_path(cell) and len(after[0].split()) == 1:
        raise UsageError(
            f'the row has more cells than the others, so "{without_secrets(cell)}" may be cut short; '
            f'put a URL that has "{layout.separator}" in it in double quotes'
        )
    return cell


def _urls_in(cell: str, layout: Layout) -> list[str]:
    """The URLs in a cell or a line, without any bullet or label before them or remark after them."""
    if not _WORD_BOUNDARY.search(cell):
        return [unwrap(cell)]
    cell = _BULLET.sub("", cell)
    words = list(_words(cell))
    if words and all(map(is_url, words)):
        return words
    urls = list(filter(WITH_SCHEME.match, words)) or list(filter(is_url, words))
    if layout.has_labels and len(urls) == 1:
        return urls
    if unwrap(cell) != cell:
        return [unwrap(cell)]
    if not _FILE_NAME_WITH_SPACES.fullmatch(cell):
        cell = unwrap(_REMARK.split(cell, maxsplit=1)[0])
    first, *rest = cell.split() or [""]
    # In a table, the cell shows where the URL ends, so a space in it is part of the URL.
    if layout.separator or not rest or not is_url(first):
        return [cell]
    if first.endswith(("/", ",", ";")) or not _has_path(first):
        return [first.rstrip(",;")]
    raise UsageError(
        f'"{without_secrets(cell)}" has a space; write it as %20 if it is part of the URL, '
        'or put "#" before a remark'
    )


def _words(text: str) -> Iterator[str]:
    for word in text.split():
        # A URL may hold commas, and its query may even hold a list of other URLs.
        boundary = r"[,;|](?=https?://)" if is_url(unwrap(word)) else "[,;|]"
        parts = [word] if "?" in word.partition(",")[0] else re.split(boundary, word)
        yield from (unwrap(part.rstrip(",;|")) for part in parts if part.strip(',;|"'))


def _has_path(url: str) -> bool:
    return "/" in url.replace("://", "")


def _listed_seed(text: str) -> Request:
    seed = typed_seed(text)
    # This is stricter than for a typed seed, since a list may also hold stray words and file names.
    if not is_url(text):
        raise UsageError(
            f'"{without_secrets(text)}" has no valid host; write it like "https://example.com/page"'
        )
    if "\ufffd" in text:
        raise UsageError(f'"{without_secrets(text)}" has bytes that are not text; save the file as UTF-8')
    return seed

"""Seeds: the URLs that a crawl starts from, typed or listed in a file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from crawler.errors import UsageError
from crawler.model.urls import credentials, parse_url, resolve, without_secrets
from crawler.spiders.seed_cells import is_bare, is_url, tidy, urls_in_cell, urls_in_line
from crawler.spiders.seed_files import Line, read_lines, rows
from crawler.spiders.seed_layout import Layout, find_layout, first_lines

# After this many bad lines, one last entry counts the rest.
MAX_PROBLEMS = 100
_BYTE = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
# Most of a long list: URLs that resolving would leave as they are.
_RESOLVED = re.compile(
    rf"https?://(?:(?:(?!xn--)[a-z0-9-]++\.)++[a-z]++|(?:{_BYTE}\.){{3}}{_BYTE})(?::(?!80/|443/)[1-9]\d{{0,3}})?"
    r"(?:/(?!\.)[\w.~-]*+)++(?:\?[\w.~=&%+-]*+)?",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Seed:
    url: str
    # Written without a scheme: https is tried first, then http.
    scheme_was_guessed: bool = False
    credentials: str | None = None


def typed_seed(text: str) -> Seed:
    """The seed for a URL or a bare "example.com/page". Raises UsageError for anything else."""
    text = text.strip()
    bare = not text.startswith(("https://", "http://")) and is_bare(text)
    full = "https://" + text.removeprefix("//") if bare else text
    return Seed(resolve(full) or parse_url(text), bare, credentials(full) if "@" in full else None)


def read_seeds(source: str, problems: list[str]) -> Iterator[Seed]:
    """The seeds in a text or CSV file, or in standard input for "-", read as they are needed.

    Bad lines are described in `problems`. A file that cannot be read, or whose column of URLs is
    in doubt, raises CrawleryError here and now.
    """
    name = "standard input" if source == "-" else source
    lines = read_lines(source, name)
    sample = first_lines(lines)
    return _seeds(chain(sample, lines), find_layout(sample, name), name, problems)


def _seeds(lines: Iterator[Line], layout: Layout, name: str, problems: list[str]) -> Iterator[Seed]:
    bad = summary = 0
    for number, cells in rows(lines, layout.separator):
        if number < layout.first_line or cells == layout.header:
            continue
        if len(cells) == layout.width == 1 and _RESOLVED.fullmatch(cells[0]):
            yield Seed(cells[0])
            continue
        try:
            seeds = list(map(_listed_seed, _urls_in(cells, layout)))
        except UsageError as error:
            bad += 1
            if bad <= MAX_PROBLEMS + 1:
                summary = len(problems)
                problems.append(f"{name} line {number}: {error}")
            else:
                problems[summary] = f"{name}: and {bad - MAX_PROBLEMS:,} more bad lines"
        else:
            yield from seeds


def _urls_in(cells: list[str], layout: Layout) -> list[str]:
    if not layout.separator:
        return urls_in_line(cells[0], layout.labelled)
    if layout.column is None:
        return [tidy(cell) for cell in cells if cell]
    cell = tidy(cells[layout.column]) if layout.column < len(cells) else ""
    if not cell:
        raise UsageError(f"column {layout.column + 1} has no URL")
    is_wide = len(cells) > max(layout.width, layout.column + 1)
    if is_wide and is_url(cell) and _may_run_on(cell, cells[layout.column + 1], layout):
        raise UsageError(
            f'the row has more cells than the others, so "{without_secrets(cell)}" may be cut short; '
            f'put a URL that has "{layout.separator}" in it in double quotes'
        )
    return urls_in_cell(cell)


def _may_run_on(url: str, next_cell: str, layout: Layout) -> bool:
    return layout.separator != "\t" and "/" in url.replace("://", "") and len(next_cell.split()) == 1


def _listed_seed(text: str) -> Seed:
    if _RESOLVED.fullmatch(text):
        return Seed(text)
    # Stricter than for a typed seed, since a list also has stray words and names of files.
    seed = typed_seed(text)
    if not is_url(text):
        raise UsageError(
            f'"{without_secrets(text)}" has no valid host; write it like "https://example.com/page"'
        )
    if "\ufffd" in text:
        raise UsageError(f'"{without_secrets(text)}" has bytes that are not text; save the file as UTF-8')
    return seed

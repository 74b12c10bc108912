"""Working out from the start of a seed list where its URLs are: the separator, the header and the column.

csv.Sniffer is not used, because it takes a comma inside URLs for a separator and never reports doubt.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from statistics import multimode

from crawler.errors import CrawleryError
from crawler.model.urls import without_secrets
from crawler.spiders.seeds.rows import Line, Row, split_rows, unwrap
from crawler.spiders.seeds.typed_urls import WITH_SCHEME, is_url

# The first wins a tie, so those that are rarest in ordinary text come first.
_SEPARATORS = "\t;|,"
# Headings of a column of URLs. One that matches the first pattern is preferred.
_HEADINGS = (
    r"(start|seed)?ur[li]s?|seeds?",
    r"(page|site|web|website)?(url|link|address)(e?s)?|(web)?sites?|(home|web)?pages?|domains?|href|loc",
)
# A line that starts like this is a mistyped URL, which must be reported and not skipped as a title.
_MISTYPED_URL = re.compile(r"\S*(:/|//|www\.)|\S+\.[a-z]+/|(h?t+ps?[:;]|\*\.)\w")


@dataclass(frozen=True, slots=True)
class Layout:
    """One way to read a list, and the rows of the sample that hold a URL when it is read that way."""

    # The separator is empty in a plain list.
    separator: str
    header: list[str]
    # The lines before this one are titles or the header.
    first_line: int
    url_rows: list[Row]
    # Most lines of this plain list have other words before their URL.
    has_labels: bool
    column: int = 0
    width: int = 1


def find_layout(sample: list[Line], name: str) -> Layout:
    """Try each separator and take the best. Raises CrawleryError if the list could be read in two ways."""
    lines = {number: text.strip() for number, text in sample}
    plain = _split(sample, "")
    candidates = (_split(sample, separator) for separator in _SEPARATORS)
    tables = [table for table in candidates if _has_columns(table, plain, lines)]
    if not tables:
        return plain
    table = max(tables, key=lambda table: (bool(table.header), _count_regular_rows(table)))
    if not table.header and all(_may_be_one_url(lines[number]) for number, _ in table.url_rows):
        number, mark = table.url_rows[0][0], table.separator
        raise CrawleryError(
            f'{name} line {number}: the "{mark}" in "{without_secrets(lines[number])}" could be part of the '
            f'URL or start another column; add a first line "url" if each line is one URL, '
            f'or "url{mark}other" if not'
        )
    # The narrower of two usual widths wins, so that the wider rows are checked for a URL that was cut short.
    usual_width = min(multimode(len(cells) for _, cells in table.url_rows))
    width = max(len(table.header), usual_width)
    return replace(table, has_labels=False, column=_url_column(table, name), width=width)


def _split(sample: list[Line], separator: str) -> Layout:
    rows = list(split_rows(sample, separator))
    url_rows = [row for row in rows if _has_url(row[1])]
    labelled = [row for row in rows if row not in url_rows and _has_url(row[1][0].split())]
    has_labels = len(labelled) > len(url_rows)
    if header := _find_header(rows[:20], url_rows, separator):
        below = [row for row in url_rows if row > header]
        return Layout(separator, header[1], header[0] + 1, below, has_labels)
    data = url_rows + labelled if has_labels else url_rows
    first_line = next(row[0] for row in rows if row in data or _is_mistyped(row)) if data else 1
    return Layout(separator, [], first_line, url_rows, has_labels)


def _has_url(cells: list[str]) -> bool:
    return any(is_url(unwrap(cell)) for cell in cells)


def _find_header(top: list[Row], url_rows: list[Row], separator: str) -> Row | None:
    """The row with a heading like "url", or else the first full row of words above the URLs."""
    candidates = [row for row in top if row not in url_rows and (len(row[1]) > 1 or not separator)]
    for number, cells in candidates:
        # A title above the header may hold a URL, but it has fewer cells than the header.
        is_above_data = all(len(other) < len(cells) for line, other in url_rows if line < number)
        if is_above_data and min(map(_heading_rank, cells)) < len(_HEADINGS):
            return number, cells
    if not separator or not url_rows:
        return None
    full_rows = (row for row in candidates if row < url_rows[0] and len(row[1]) >= len(url_rows[0][1]))
    return next((row for row in full_rows if not _is_mistyped(row)), None)


def _heading_rank(heading: str) -> int:
    """The lower the rank, the likelier that this column has the seeds. Unknown headings rank last."""
    word = re.sub(r"[\W_]", "", heading.lower())
    return next((rank for rank, names in enumerate(_HEADINGS) if re.fullmatch(names, word)), len(_HEADINGS))


def _is_mistyped(row: Row) -> bool:
    return any(map(_MISTYPED_URL.match, row[1]))


def _count_regular_rows(table: Layout) -> int:
    """How many rows have the most usual number of cells."""
    return max(Counter(len(cells) for _, cells in table.url_rows).values())


def _has_columns(table: Layout, plain: Layout, lines: dict[int, str]) -> bool:
    """Whether the separator divides columns, and is not just a character in some URLs."""
    rows = table.url_rows
    divided = [(number, cells) for number, cells in rows if cells[1:] or lines[number][-1] == table.separator]
    if table.header:
        return bool(divided or (rows and _heading_rank(table.header[0]) < len(_HEADINGS)))
    if plain.header or not divided:
        return False
    certainly_divided = sum(not _may_be_one_url(lines[number]) for number, _ in divided)
    # One line of URLs, or lines with differing numbers of them, are a plain list.
    is_ragged = len(rows) == 1 or _count_regular_rows(table) < len(rows)
    if certainly_divided and is_ragged and all(is_url(cell) for _, cells in rows for cell in cells if cell):
        return False
    if len(divided) == len(rows):
        # ";jsessionid=1" is part of a URL.
        return not all(re.fullmatch(r"[\w-]+=\S*", cells[-1]) for _, cells in divided)
    return certainly_divided * 2 >= len(rows)


def _may_be_one_url(line: str) -> bool:
    return is_url(line) and not re.search(r'[\s"]|^[^?]*[,;|]https?://|[,;|]$', line)


def _url_column(table: Layout, name: str) -> int:
    cells = [(column, cell) for _, row in table.url_rows for column, cell in enumerate(row)]
    counts = Counter(column for column, cell in cells if is_url(cell))
    with_scheme = {column for column, cell in cells if WITH_SCHEME.match(cell)}
    headings = dict(enumerate(table.header))

    def rank(column: int) -> tuple[int, bool, bool]:
        # A column of notes has a URL now and then, and a column of names may have an "Amazon.com".
        heading = _heading_rank(headings.get(column, ""))
        has_few_urls = heading == len(_HEADINGS) and counts[column] * 2 < max(counts.values())
        return heading, has_few_urls, column not in with_scheme

    best = [column for column in sorted(counts) if rank(column) == min(map(rank, counts))]
    if len(best) == 1:
        return best[0]
    shown = [f'{n + 1} ("{without_secrets(headings[n])}")' if n in headings else str(n + 1) for n in best]
    raise CrawleryError(
        f"{name} line {table.url_rows[0][0]}: the column of seeds is ambiguous, since columns "
        f'{" and ".join(shown)} hold URLs; name just one "url" in a header line, or remove the others'
    )

"""Where the URLs are in a list of seeds: its separator, its header and its column."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from crawler.errors import CrawleryError
from crawler.model.urls import without_secrets
from crawler.spiders.seed_cells import is_full_url, is_url, tidy
from crawler.spiders.seed_files import Line, Row, is_content, rows

# The rarest in ordinary text first, since the first wins a tie.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 200
_MOST_SAMPLE_LINES = 20_000
# Names of a column of URLs, the surest first.
_NAMES = (
    re.compile(r"(start|seed)?ur[li]s?|seeds?"),
    re.compile(
        r"(page|site|web|website)?(url|link|address)(e?s)?|(web)?sites?|(home|web)?pages?|domains?|href|loc"
    ),
)


@dataclass(frozen=True, slots=True)
class Layout:
    # Empty for a plain list.
    separator: str = ""
    # None when every cell is a URL.
    column: int | None = 0
    width: int = 1
    header: list[str] | None = None
    # Lines before this one are titles.
    first_line: int = 1
    # Whether the lines of a plain list have other words before their URL.
    labelled: bool = False


@dataclass(frozen=True, slots=True)
class _Table:
    """The sample as one separator divides it."""

    separator: str
    rows: list[Row]
    with_url: list[Row]
    header: Row | None


def first_lines(lines: Iterator[Line]) -> list[Line]:
    """Take enough lines to tell the layout from, however many comments or empty cells come first."""
    sample = []
    promising = 0
    for line in lines:
        sample.append(line)
        promising += is_content(line[1]) and re.search(r"://|\w\.[a-zA-Z]", line[1]) is not None
        if promising == _SAMPLE_LINES or len(sample) == _MOST_SAMPLE_LINES:
            break
    return sample


def find_layout(sample: list[Line], name: str) -> Layout:
    """Raises CrawleryError where the list could be read in two ways."""
    plain = _divide(sample, "")
    tables = [table for separator in _SEPARATORS if _is_table(table := _divide(sample, separator), plain)]
    if not tables:
        return _plain_layout(plain)
    table = max(tables, key=lambda table: (table.header is not None, _regular_rows(table)))
    _check_urls_are_whole(table, plain, name)
    widths = {len(cells) for _, cells in table.with_url}
    only_urls = all(is_url(tidy(cell)) for _, cells in table.with_url for cell in cells if cell)
    if not table.header and only_urls and (len(table.with_url) == 1 or len(widths) > 1):
        return Layout(table.separator, None, first_line=_first_line(table))
    header = table.header[1] if table.header else None
    width = max(len(header or ()), _usual_width(table))
    return Layout(table.separator, _column(table, name), width, header, _first_line(table))


def _divide(sample: list[Line], separator: str) -> _Table:
    divided = list(rows(iter(sample), separator))
    with_url = [row for row in divided if any(is_url(tidy(cell)) for cell in row[1])]
    # A title may have a URL in it, so a row that names the column is looked for past the first URL.
    top = [row for row in divided[:20] if row not in with_url and (not separator or len(row[1]) > 1)]
    before = [row for row in top if not with_url or row[0] < with_url[0][0]]
    named = [row for row in top if any(_rank(cell) < len(_NAMES) for cell in row[1])]
    header = next((row for row in named if row in before or _is_below_titles(row, with_url)), None)
    if header is None and separator and with_url:
        fitting = [row for row in before if len(row[1]) >= len(with_url[0][1]) and not _is_attempt(row[1])]
        header = fitting[0] if fitting else None
    if header:
        with_url = [row for row in with_url if row[0] > header[0]]
    return _Table(separator, divided, with_url, header)


def _is_below_titles(row: Row, with_url: list[Row]) -> bool:
    """Rows as wide as a header are data, and the header is then a repeated one."""
    return all(len(cells) < len(row[1]) for number, cells in with_url if number < row[0])


def _rank(heading: str) -> int:
    word = re.sub(r"[\W_]", "", heading.lower())
    return next((rank for rank, names in enumerate(_NAMES) if names.fullmatch(word)), len(_NAMES))


def _is_attempt(cells: list[str]) -> bool:
    """Whether a row was meant to hold a URL, and so is no title."""
    return any(re.match(r"\S*(:/|//|www\.)|\S+\.[a-z]+/|(h?t+ps?[:;]|\*\.)\w", cell) for cell in cells)


def _usual_width(table: _Table) -> int:
    # The narrower wins a tie, so that the wider rows are checked for a URL that was cut.
    widths = Counter(len(cells) for _, cells in table.with_url)
    return max(sorted(widths), key=widths.__getitem__)


def _regular_rows(table: _Table) -> int:
    width = _usual_width(table)
    return sum(len(cells) == width for _, cells in table.with_url)


def _is_table(table: _Table, plain: _Table) -> bool:
    end_empty = {number for number, (line,) in plain.rows if line.endswith(table.separator)}
    divided = [(number, cells) for number, cells in table.with_url if len(cells) > 1 or number in end_empty]
    if table.header:
        return bool(divided) or (bool(table.with_url) and _rank(table.header[1][0]) < len(_NAMES))
    if plain.header or not divided:
        return False
    if len(divided) == len(table.with_url):
        # ";jsessionid=1" is part of a URL.
        return not all(re.fullmatch(r"[\w-]+=\S*", cells[-1]) for _, cells in divided)
    # Some rows have one cell. Then it takes rows that cannot be a single URL to make a table.
    whole = _whole_urls(plain)
    return sum(number not in whole for number, _ in divided) * 2 >= len(table.with_url)


def _whole_urls(plain: _Table) -> set[int]:
    """The lines that could be one URL from end to end."""
    return {
        number
        for number, (line,) in plain.with_url
        if not re.search(r'[\s"]|^[^?]*[,;|]https?://|[,;|]$', line)
    }


def _check_urls_are_whole(table: _Table, plain: _Table, name: str) -> None:
    if table.header or not {number for number, _ in table.with_url} <= _whole_urls(plain):
        return
    number, (line,) = plain.with_url[0]
    mark = table.separator
    raise CrawleryError(
        f'{name} line {number}: the "{mark}" in "{without_secrets(line)}" could be part of the URL or start '
        f'another column; add a first line "url" if each line is one URL, or "url{mark}other" if not'
    )


def _column(table: _Table, name: str) -> int:
    cells = [(column, tidy(cell)) for _, row in table.with_url for column, cell in enumerate(row)]
    urls = Counter(column for column, cell in cells if is_url(cell))
    full = Counter(column for column, cell in cells if is_full_url(cell))
    headings = dict(enumerate(table.header[1])) if table.header else {}
    # A column of notes has a URL now and then, and a column of names may have an "Amazon.com".
    ranks = {column: _rank(headings.get(column, "")) for column in urls}
    likely = [
        column for column in urls if ranks[column] < len(_NAMES) or urls[column] * 2 >= max(urls.values())
    ]
    likely = [column for column in likely if ranks[column] == min(ranks[other] for other in likely)]
    likely = sorted([column for column in likely if full[column]] or likely)
    if len(likely) == 1:
        return likely[0]
    shown = [
        f'{column + 1} ("{without_secrets(headings[column])}")' if column in headings else str(column + 1)
        for column in likely
    ]
    raise CrawleryError(
        f"{name} line {table.with_url[0][0]}: the column of seeds is ambiguous, since columns "
        f'{" and ".join(shown)} hold URLs; name just one "url" in a header line, or remove the others'
    )


def _first_line(table: _Table) -> int:
    if table.header:
        return table.header[0] + 1
    if not table.with_url:
        return 1
    return next(row[0] for row in table.rows if row == table.with_url[0] or _is_attempt(row[1]))


def _plain_layout(plain: _Table) -> Layout:
    header = plain.header[1] if plain.header else None
    labelled = [
        row
        for row in plain.rows
        if row not in plain.with_url and any(is_url(tidy(word)) for word in row[1][0].split())
    ]
    if len(labelled) <= len(plain.with_url):
        return Layout(header=header, first_line=_first_line(plain))
    return Layout(header=header, first_line=min(row[0] for row in labelled + plain.with_url), labelled=True)

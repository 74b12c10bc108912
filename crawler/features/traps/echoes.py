"""What a page's texts say beyond its own URL. "Page 7" says nothing on "?page=7"."""

import re
from collections.abc import Container, Iterable, Mapping
from datetime import date
from itertools import filterfalse
from urllib.parse import unquote

from crawler.features.traps.date_echoes import MARK, numbers_of, without_dates, without_grid
from crawler.features.traps.url_dates import counts_from_today
from crawler.features.traps.urls import Step, UrlParts

# A word, or a number with its decimals, or a time of day. Han and kana are apart, since no space ends them.
TOKEN = re.compile(r"[\u3040-\u9fff]+|[^\W_\u3040-\u9fff]+(?:[.:]\d[^\W_]*)*")
_CAPTURED_TOKEN = re.compile(f"({TOKEN.pattern})")

_PAGE_SIZES = (5, 6, 8, 9, 10, 12, 15, 16, 18, 20, 24, 25, 30, 36, 40, 48, 50, 60, 100)
_DIGIT = re.compile(r"\d")
# It begins with a digit and then looks behind that, so that a search can skip to the next digit.
_THOUSANDS = re.compile(r"\d(?<![\d,.]\d)\d{0,2}(?:[,. '\u202f]\d{3}){1,4}(?!\d)")
_RANGE = re.compile(r"\d ?(?:[-–]|to|bis|à|al?) ?\d")
_COUNT = r"(\d{1,3}(?:[,. '\u202f]\d{3}){1,4}|\d{1,15})"
_WHOLE_RANGE = re.compile(rf"(?<![\w,.]){_COUNT} ?(?:[-–]|to|bis|à|al?) ?{_COUNT}(?!\w)")
_CLOCK = re.compile(r"t?\d\d?:(\d\d)(?::\d\d.*)?(?:[ap]m|z)?")
_UNIX_TIME = re.compile(r"([12]\d{9})(?:\d{3}|\.\d+)?")
# This is how "http" begins in Base64, in which some shops write the way back to the page.
_HTTP_IN_BASE64 = "aHR0c"
_ENCODED_URL = re.compile(rf"{_HTTP_IN_BASE64}[\w=~,+-]+")
# A run of marks. A minus sign before it is removed in a second step, since that makes the search faster.
_MARKS = re.compile(rf"{MARK}(?:(?:[\W_]|\b(?:and|or|de|of|to)\b)*{MARK})*\.?")
_UNIX_EPOCH = date(1970, 1, 1)
_DAY_SECONDS = 86_400


class Echoes:
    """Replaces the parts of a text that only repeat the page's URL, its neighbours' URLs or the time."""

    def __init__(self, url: UrlParts, steps: Mapping[UrlParts, Step], fetched_at: float) -> None:
        self._day = url.date.day if url.date else None
        self._has_dates = bool(url.date) or counts_from_today(url.parts)
        self._fetched_at = fetched_at
        self._grid: dict[str, str] = {}
        values = [text for pair in url.pairs for text in pair] + list(url.segments)
        for link, step in steps.items():
            if not url.date or step.is_paging:
                values += [value for name, value in link.parts if name in step.names]
        text = " ".join(values).lower()
        self._words = {*TOKEN.findall(text), *re.findall(r"[^\W\d_]+", text)}
        numbers = _numbers_in(url, dict(url.parts).keys() - (url.date.names if url.date else ()))
        self._page_numbers = _numbers_in(url, url.paging_names)
        self._numbers = _with_neighbours(numbers) | _positions(self._page_numbers)
        # The links to the days before and after may name those days.
        neighbours = [link for link, step in steps.items() if abs(step.distance or 0) == 1]
        for dated in (url, *neighbours):
            self._numbers |= (
                numbers_of(dated.date.day, date.fromtimestamp(fetched_at)) if dated.date else set()
            )
        self._numbers_in_ranges = self._numbers | _positions(numbers)
        # A page uses the same words again and again, so each is looked at once.
        self._marked_words: dict[str, str] = {}

    def find_grid(self, texts: Iterable[str]) -> None:
        """Look among all of the page's texts for a calendar's grid, whose numbers follow from the date."""
        if self._has_dates:
            self._grid = without_grid({text.lower() for text in texts})

    def remove(self, text: str) -> str:
        if _HTTP_IN_BASE64 in text:
            text = _ENCODED_URL.sub(MARK, text)
        if "%" in text:
            # A URL inside another URL is escaped twice.
            text = unquote(unquote(text))
        text = text.lower()
        text = self._grid.get(text, text)
        if self._has_dates:
            text = without_dates(text, self._day)
        if not _DIGIT.search(text):
            text = self._mark_words(text)
        elif _RANGE.search(text):
            numbers = self._numbers_in_ranges | self._own_rows(text)
            text = self._mark_tokens(_mark_grouped_numbers(text, numbers), numbers)
        else:
            text = self._mark_words(_mark_grouped_numbers(text, self._numbers))
        return _MARKS.sub(MARK, text).replace(f"-{MARK}", MARK) if MARK in text else text

    def _own_rows(self, text: str) -> set[int]:
        """The first and last row that the text names, if they fit the page's number at any size of page."""
        rows = set()
        for ends in _WHOLE_RANGE.findall(text):
            first, last = (int(re.sub(r"\D", "", end)) for end in ends)
            size = last - first + 1
            if size > 1 and any(last in (n * size, (n + 1) * size, n + size) for n in self._page_numbers):
                rows |= {first, last}
        return rows

    def _mark_words(self, text: str) -> str:
        words, marked = text.split(" "), self._marked_words
        for word in set(words).difference(marked):
            if word.isascii() and word.isalpha():
                marked[word] = MARK if word in self._words else word
            else:
                marked[word] = self._mark_tokens(word, self._numbers)
        return " ".join(map(marked.__getitem__, words))

    def _mark_tokens(self, text: str, numbers: set[int]) -> str:
        # The tokens are at the odd positions, and what stands between them is at the even ones.
        parts = _CAPTURED_TOKEN.split(text)
        tokens = set(parts[1::2])
        echoes = tokens & self._words
        for token in filterfalse(str.isalpha, tokens):
            if (token.isdecimal() and len(token) < 19 and int(token) in numbers) or self._is_time(token):
                echoes.add(token)
        return "".join([MARK if part in echoes else part for part in parts]) if echoes else text

    def _is_time(self, token: str) -> bool:
        """Whether it is the time of the fetch. A second fetch is too soon to see the minutes change."""
        if ":" in token and (clock := _CLOCK.fullmatch(token)):
            # Time zones differ by whole or half hours, and the server's clock may be a little off.
            return (int(clock[1]) - int(self._fetched_at // 60) + 1) % 30 <= 2
        if len(token) >= 10 and (unix_time := _UNIX_TIME.fullmatch(token)):
            seconds = int(unix_time[1])
            is_own_date = self._day and abs(seconds // _DAY_SECONDS - (self._day - _UNIX_EPOCH).days) < 400
            return bool(is_own_date) or abs(seconds - self._fetched_at) < 120
        return False


def _mark_grouped_numbers(text: str, numbers: set[int]) -> str:
    return _THOUSANDS.sub(
        lambda found: MARK if int(re.sub(r"\D", "", found[0])) in numbers else found[0], text
    )


def _numbers_in(url: UrlParts, names: Container[str]) -> set[int]:
    values = " ".join(value for name, value in url.parts if name in names)
    return set(map(int, re.findall(r"(?<!\d)\d{1,18}(?!\d)", values)))


def _with_neighbours(numbers: Iterable[int]) -> set[int]:
    return {number + step for number in numbers for step in (-1, 0, 1)}


def _positions(numbers: Iterable[int]) -> set[int]:
    """What "Showing 61 to 70" and "Page 7" may say, if these are page numbers or offsets."""
    positions = set()
    for number in numbers:
        for size in _PAGE_SIZES:
            positions |= {number * size, (number - 1) * size, (number + 1) * size}
            if number % size <= 1:
                positions |= {number + size, number // size}
    return _with_neighbours(positions)

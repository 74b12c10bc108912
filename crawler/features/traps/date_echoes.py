"""The spellings in which a page repeats its URL's date, and the dates around it that a calendar shows."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from functools import lru_cache

from crawler.features.traps.calendar_words import MONTH_NUMBERS, WEEKDAY_NAMES

# What takes the place of a text that only repeats the URL.
MARK = "§"

_NAMES = WEEKDAY_NAMES.union(MONTH_NUMBERS)
_LETTERS = re.compile(r"[^\W\d_]+")
_EAST_ASIAN_WEEKDAY = re.compile(
    r"[月火水木金土日]曜日?|[(（][月火水木金土日][)）]|(?:星期|周)[一二三四五六日天]|.요일"
)
_DAY = r"[0-3]?\d(?:st|nd|rd|th|er|º|\.)?"
_DAYS = rf"{_DAY}(?: ?[-–] ?{_DAY})?"
_DAY_NUMBER = re.compile(r"(?<![\d.:])[0-3]?\d(?![.:]?\d)")
_DAY_AND_MONTH = re.compile(r"(?<![\d.:/])(\d\d?)[-/.](\d\d?)(?![.:/]?\d)")
_WEEK_LENGTH = 7


def without_dates(text: str, day: date | None) -> str:
    """Replace the dates from the year before `day` to the year after it, or all dates if it is None.

    The text is in lower case.
    """
    if not text.isascii():
        text = _EAST_ASIAN_WEEKDAY.sub(MARK, text)
    if not _NAMES.isdisjoint(_LETTERS.findall(text)):
        text = _LETTERS.sub(_mark_name, text)
    if not any(map(str.isdigit, text)):
        return text
    text = _date_forms(day.year if day else None).sub(MARK, text)
    if day is None:
        return text
    return _DAY_AND_MONTH.sub(lambda pair: MARK if _is_near(day, *map(int, pair.groups())) else pair[0], text)


def _mark_name(word: re.Match[str]) -> str:
    # In "5th", the letters are part of the number.
    is_suffix = word[0] == "th" and word.string[word.start() - 1 : word.start()].isdigit()
    return MARK if not is_suffix and word[0] in _NAMES else word[0]


@lru_cache(maxsize=64)
def _date_forms(year: int | None) -> re.Pattern[str]:
    years = [str(year + step) for step in (-1, 0, 1)] if year else [r"[12]\d\d\d"]
    long = f"(?:{'|'.join(years)})"
    short = f"(?:{'|'.join(one[-2:] for one in years)})" if year else r"\d\d"
    forms = [
        rf"{long}-?w\d\d?",
        rf"{long}(?:[-/]|[.年년] ?)[01]?\d(?:(?:[-/]|[.月월] ?)[0-3]?\d[日일]?|[月월])?",
        r"[01]?\d[月월](?: ?[0-3]?\d[日일])?",
        rf"{long}[01]\d(?:[0-3]\d)?",
        rf"[0-3]?\d(?:[-/]|\. ?)[0-3]?\d(?:[-/]|\. ?)(?:{long}|{short})",
        rf"[01]?\d[-/.]{long}",
        rf"(?:{_DAYS}[- /]?(?:de |of )?)?{MARK}(?:\.?,?[- /]{_DAYS})?",
        # This is for languages whose names are not listed: a weekday, the day, the month and the year.
        rf"(?:[^\W\d_]{{2,20}}, )?{_DAY} [^\W\d_]{{2,20}},? {long}",
        r"(?:week|wk|kw|woche|semaine|semana|settimana|w)\.? ?[0-5]?\d",
        long,
    ]
    return re.compile(rf"(?<![\da-z])(?<!\d[.:])(?:{'|'.join(forms)})(?![.:]?\d)")


def _is_near(day: date, one: int, other: int) -> bool:
    """Whether two numbers are the day and the month, in either order, of a date within a week of this one."""
    days = [day + timedelta(step) for step in range(-_WEEK_LENGTH, _WEEK_LENGTH + 1)]
    return any({near.day, near.month} == {one, other} for near in days)


def numbers_of(day: date, today: date) -> set[int]:
    """The numbers that say which day it is, as in "week 12" or "in 37 days"."""
    days_away = abs((day - today).days)
    return {day.day, day.month, day.isocalendar().week, day.timetuple().tm_yday, days_away}


def without_grid(texts: Iterable[str]) -> dict[str, str]:
    """What replaces each text that is one cell in a run of days, as the numbers in a month's grid are."""
    cells: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for text in texts:
        if len(text) < 40 and len(numbers := _DAY_NUMBER.findall(text)) == 1:
            cells[_DAY_NUMBER.sub(MARK, text)][text] = int(numbers[0])
    replacements: dict[str, str] = {}
    for shape, by_text in cells.items():
        days = set(by_text.values())
        # A week that spans two months has a break in its numbers.
        if sum(day + 1 in days for day in days) >= _WEEK_LENGTH - 2:
            replacements |= dict.fromkeys(by_text, shape)
    return replacements

"""Finding the day, week, month or year that a URL names."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from crawler.features.traps.calendar_words import MONTH_NUMBERS

Unit = Literal["day", "week", "month", "year"]
# A parameter's name and value, or a path segment with a name such as "/2" that gives its position.
Part = tuple[str, str]

_UNIT_NAMES: dict[Unit, re.Pattern[str]] = {
    "year": re.compile(r"(?:.*[\W_])?(?:y|yr|yy|yyyy|an|ano|año|anno|annee|jahr|jaar|rok)\]?|.*year\]?"),
    "month": re.compile(r"(?:.*[\W_])?(?:m|mm|mo|mon|monat|mois|mes|mese|maand)\]?|.*month\]?"),
    "week": re.compile(r"(?:.*[\W_])?(?:w|wk|kw|woche|semaine|semana)\]?|.*week\]?"),
    "day": re.compile(r"(?:.*[\W_])?(?:d|dd|tag|jour|dia|giorno|dag)\]?|.*day\]?"),
}
_DATE_NAME = re.compile(r".*(?:date|datum|fecha|time|day|week|month|year).*|d|m|t|ts|ym|from|start")
_VIEWS: dict[Unit, re.Pattern[str]] = {
    "week": re.compile(r"week|woche|semaine|semana"),
    "month": re.compile(r"month|monat|mois"),
    "year": re.compile(r"year|jahr|annee"),
}
_CALENDAR = re.compile(r"\b(?:[ck]al\b|[ck]alend|agenda|events\b|archiv|schedule|year|month|week|days?\b)")

_YEAR = r"(?<!\d)(?P<year>[12]\d{3})"
_DAY_FORMS = [
    re.compile(rf"{_YEAR}[-/._](?P<month>\d\d?|[^\W\d_]+)[-/._](?P<day>\d\d?)(?!\d)"),
    re.compile(rf"(?<!\d)(?P<day>\d\d?)[-/._ ](?P<month>\d\d?|[^\W\d_]+)[-/._ ]{_YEAR}(?!\d)"),
    re.compile(rf"(?<![^\W_])(?P<month>\d\d?|[^\W\d_]+)[-/._ ](?P<day>\d\d?)[-/._ ]{_YEAR}(?!\d)"),
    re.compile(r"(?<![\da-f])(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?![\da-f])"),
]
_LONGER_FORMS = [
    re.compile(rf"{_YEAR}[-/_]?(?:w|week|kw)[-/_]?(?P<week>\d\d?)(?!\d)"),
    re.compile(rf"{_YEAR}[-/._](?P<month>\d\d?|[^\W\d_]+)(?![^\W_])"),
    re.compile(rf"(?<![^\W_])(?P<month>\d\d?|[^\W\d_]+)[-._ ]{_YEAR}(?!\d)"),
]
_COMPACT_MONTH = re.compile(r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)")
_MAY_BE_YEAR = re.compile(r"[12]\d{3}")


@dataclass(frozen=True, slots=True)
class UrlDate:
    day: date
    unit: Unit
    # The names of the URL's parts that hold the date.
    names: frozenset[str]


def date_in(parts: Sequence[Part]) -> UrlDate | None:
    # Every form has a year or a Unix time, and both begin with 1 or 2.
    if not any(_MAY_BE_YEAR.search(value) for _, value in parts):
        return None
    lowered = [(name, value.lower()) for name, value in parts]
    found = _in_named_parameters(lowered) or _in_values(lowered) or _in_path(lowered) or _year_alone(lowered)
    if found and found.unit == "day":
        # A week or a month is often named by its first day, as in "/week/2031-03-03".
        words = " ".join(name if name in found.names and name[0] != "/" else value for name, value in lowered)
        unit = next((unit for unit, view in _VIEWS.items() if view.search(words)), found.unit)
        is_spelled_out = sum(name[0] != "/" for name in found.names) > 1
        return found if is_spelled_out else UrlDate(found.day, unit, found.names)
    return found


def counts_from_today(parts: Sequence[Part]) -> bool:
    """Whether a URL without a date may stand for one, as "/agenda?week=-2" does."""
    numbered = [name for name, value in parts if name[:1] != "/" and value.lstrip("+- ").isdecimal()]
    if any(re.search(r"day|week|month", name.lower()) for name in numbered):
        return True
    return "offset" in numbered and _is_calendar(parts)


def _is_calendar(parts: Sequence[Part]) -> bool:
    return any(_CALENDAR.search(value.lower()) for name, value in parts if name[:1] == "/")


def _in_named_parameters(parts: Sequence[Part]) -> UrlDate | None:
    """As in "?year=2031&month=3"."""
    fields: dict[str, str] = {}
    names = set()
    for name, value in parts:
        for unit, spelling in _UNIT_NAMES.items():
            if name[:1] != "/" and len(name) < 60 and spelling.fullmatch(name.lower()):
                fields[unit] = value
                names.add(name)
    has_year_and_more = re.fullmatch(_YEAR, fields.get("year", "")) and (
        "month" in fields or "week" in fields
    )
    return _from_fields(fields, frozenset(names)) if has_year_and_more else None


def _in_values(parts: Sequence[Part]) -> UrlDate | None:
    """As in "?date=2031-03-05" or "/march-2031"."""
    for name, value in parts:
        names = frozenset([name])
        if found := next(_dates_in_text(value, lambda _: names), None):  # noqa: B023
            return found
        if _DATE_NAME.fullmatch(name.lower()):
            if month := _COMPACT_MONTH.fullmatch(value):
                return _from_fields(month.groupdict(), names)
            if re.fullmatch(r"[12]\d{9}(?:\d{3})?", value):
                return UrlDate(datetime.fromtimestamp(int(value[:10]), UTC).date(), "day", names)
    return None


def _in_path(parts: Sequence[Part]) -> UrlDate | None:
    """As in "/2031/03/05"."""
    path = "/".join(value.replace("/", " ") for name, value in parts if name[:1] == "/")

    def segments(found: re.Match[str]) -> frozenset[str]:
        first, last = (path.count("/", 0, position) for position in found.span())
        return frozenset(f"/{index}" for index in range(first, last + 1))

    return next(_dates_in_text(path, segments), None)


def _year_alone(parts: Sequence[Part]) -> UrlDate | None:
    for name, value in parts:
        is_named = _is_calendar(parts) if name[:1] == "/" else _UNIT_NAMES["year"].fullmatch(name.lower())
        if is_named and re.fullmatch(_YEAR, value):
            return _from_fields({"year": value}, frozenset([name]))
    return None


def _dates_in_text(text: str, names_of: Callable[[re.Match[str]], frozenset[str]]) -> Iterator[UrlDate]:
    for form in (*_DAY_FORMS, *_LONGER_FORMS):
        for found in form.finditer(text[:500]):
            if url_date := _from_fields(found.groupdict(), names_of(found)):
                yield url_date


def _from_fields(fields: dict[str, str], names: frozenset[str]) -> UrlDate | None:
    with suppress(ValueError, OverflowError):
        year = int(fields["year"])
        if "week" in fields and "day" not in fields:
            first_monday = date.fromisocalendar(year, 1, 1)
            return UrlDate(first_monday + timedelta(weeks=int(fields["week"]) - 1), "week", names)
        if "month" not in fields:
            return UrlDate(date(year, 1, 1), "year", names)
        month = MONTH_NUMBERS.get(fields["month"]) or int(fields["month"])
        unit: Unit = "day" if "day" in fields else "month"
        return UrlDate(date(year, month, int(fields.get("day", 1))), unit, names)
    return None

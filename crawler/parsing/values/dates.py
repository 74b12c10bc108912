"""Reading the first date in a text."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache

from crawler.parsing.values.page_locale import PageLocale, UnclearValue

ORDERS = ("DMY", "MDY", "YMD")
_YEAR_FIRST = r"(?<!\d)(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)(?!\d)"
_IN_DIGITS = r"(?<![\d.])(\d\d?)(?P<mark>[-/.]) ?(\d\d?)(?P=mark) ?(\d{4}|\d\d)(?!\d|[.:]\d)"
_DAY, _MONTH = r"(?<!\d)\d\d?(?:st|nd|rd|th|er|[.ºo°])?", r"[^\W\d_]{3,20}\.?"
_IN_WORDS = (
    rf"{_DAY}[ -]?(?:of |de )?{_MONTH},?[ -]?(?:del? )?\d{{4}}(?!\d)|\b{_MONTH} ?{_DAY},? \d{{4}}(?!\d)"
    rf"|(?<!\d)\d{{4}}\. {_MONTH} \d\d?\."
)
_DATE = re.compile(f"(?P<year_first>{_YEAR_FIRST})|(?P<in_digits>{_IN_DIGITS})|{_IN_WORDS}")
# A page's language is often missing or wrong, and the names of months seldom clash.
_USUAL_LANGUAGES = ("en", "de", "fr", "es", "pt", "it", "nl", "ru")
_LONGEST_PHRASE = 40


def read_date(text: str, locale: PageLocale, order: str | None = None) -> date | None:
    """None if the text has no digit and is no word such as "yesterday"."""
    if day := find_date(text, locale, order):
        return day
    # A word or two may come first, as in "Posted 3 days ago".
    for phrase in (text.split(" ", skipped)[-1] for skipped in range(3) if len(text) <= _LONGEST_PHRASE):
        if day := _relative(phrase, locale):
            return day
    if any(map(str.isdigit, text)):
        raise UnclearValue(f'"{text[:60]}" is not a date with a day, a month and a year')
    return None


def find_date(text: str, locale: PageLocale, order: str | None = None) -> date | None:
    """The first that is written out in full. One with a short year comes last, as it may be a version."""
    for found in sorted(_DATE.finditer(text), key=_has_short_year):
        if found["year_first"] or found["in_digits"]:
            is_year_first = _has_short_year(found) and _usual_order(locale) == "YMD"
            days = _readings(found, order or ("YMD" if is_year_first else None))
        else:
            days = set(filter(None, [_in_words(found[0], locale.language)]))
        if len(days) > 1:
            days = _readings(found, _order_of(locale, found))
        if days:
            return days.pop()
    return None


def _has_short_year(found: re.Match[str]) -> bool:
    return not re.search(r"\d{4}", found[0])


def _usual_order(locale: PageLocale) -> str | None:
    """In English, it depends on the country."""
    conventions = locale.conventions
    if not conventions or (conventions.language == "en" and not conventions.territory):
        return None
    return "".join(dict.fromkeys(re.findall("[DMY]", conventions.date_formats["short"].pattern.upper())))


def _readings(found: re.Match[str], order: str | None) -> set[date]:
    parts = re.findall(r"\d+", found[0])
    days = set()
    for one in ["YMD"] if found["year_first"] else [order] if order else ["DMY", "MDY"]:
        named = dict(zip(one, parts, strict=True))
        with suppress(ValueError):
            year = int(named["Y"]) if len(named["Y"]) == 4 else datetime.strptime(named["Y"], "%y").year
            days.add(date(year, int(named["M"]), int(named["D"])))
    return days


def _order_of(locale: PageLocale, found: re.Match[str]) -> str:
    # No country puts the month first and points between.
    if found["mark"] == ".":
        return "DMY"
    if (order := _usual_order(locale)) and order != "YMD":
        return order
    raise UnclearValue(f'"{found[0]}" could have its day or its month first, and no country settles that')


@lru_cache(1000)
def _in_words(text: str, language: str | None) -> date | None:
    return _parse(text, (language, *_USUAL_LANGUAGES), {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]})


def _relative(text: str, locale: PageLocale) -> date | None:
    """As "3 days ago". It counts from the fetch, so that a reparse gives the same day."""
    fetched_at = datetime.fromtimestamp(locale.fetched_at, UTC).replace(tzinfo=None)
    settings = {"RELATIVE_BASE": fetched_at, "PARSERS": ["relative-time"], "TIMEZONE": "UTC"}
    return _parse(text, (locale.language, "en"), settings) if any(map(str.isalpha, text)) else None


def _parse(text: str, languages: tuple[str | None, ...], settings: dict[str, object]) -> date | None:
    # This is slow to import, and most spiders never need it.
    import dateparser
    from dateparser.data.languages_info import language_order

    for language in dict.fromkeys(one for one in languages if one in language_order):
        if parsed := dateparser.parse(text, languages=[language], settings=settings):
            day: date = parsed.date()
            return day
    return None

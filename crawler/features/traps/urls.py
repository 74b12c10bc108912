"""A URL taken apart: its pattern, its date, and how it differs from the URL of the page that links to it."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import field
from functools import lru_cache
from urllib.parse import parse_qsl, unquote

from crawler.features.traps.url_dates import Part, UrlDate, date_in
from crawler.model.hot_path import quick_dataclass
from crawler.model.urls import origin_of, site_of

# A letter or a digit of any script, and those that follow it.
WORD = re.compile(r"[^\W_]+")

_PAGING_NAME = re.compile(
    r"(?:.*[\W_])?(?:pg|pag\w*|seite|start|offset|skip|next|prev|cursor|after|before|limitstart)\W?|.*page",
    re.IGNORECASE,
)
# A run of letters and digits that is no word, such as a hash or a session id.
_TOKEN = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z0-9]{8,}+")
_ENDING_NUMBER = re.compile(r"[-_]?\d+(?:\.\w+)?$")
_NUMBER = re.compile(r"(?:^-)?\d{1,18}")
# The numbers of the columns that a table is sorted by, as in "?o=2.-1.4".
SORT_COLUMNS = re.compile(r"-?\d\d?(?:\.-?\d\d?)+")
_LANGUAGE = re.compile(r"[a-z]{2}(?:[-_][a-z]{2,4})?", re.IGNORECASE)
_PATH_PARAMETER = re.compile(r";([^/;=]+=[^/;]*)")


@quick_dataclass
class UrlParts:
    site: str
    segments: tuple[str, ...]
    pairs: tuple[Part, ...]
    # The segments and then the pairs. A name that comes again is numbered, so that each part has its own.
    parts: tuple[Part, ...] = field(compare=False)
    date: UrlDate | None = field(compare=False)
    # The kind of page that it is, such as "shop.test/shoes/**?*" or "club.test/calendar?* by month".
    pattern: str = field(compare=False)
    # The parts that say which page of a list it is.
    paging_names: frozenset[str] = field(compare=False)

    @classmethod
    def build(cls, site: str, segments: tuple[str, ...], pairs: tuple[Part, ...]) -> "UrlParts":
        parts = [(f"/{index}", segment) for index, segment in enumerate(segments)]
        times: dict[str, int] = {}
        for name, value in pairs:
            times[name] = times.get(name, 0) + 1
            parts.append(
                (name.lstrip("/") or "=", value) if times[name] == 1 else (f"{name}#{times[name]}", value)
            )
        date = date_in(parts)
        section = _section(segments)
        pattern = f"{site}/" + "/".join(map(shape_of, section))
        pattern += "/**" * (len(segments) > len(section)) + "?*" * bool(pairs)
        pattern += f" by {date.unit}" if date else ""
        return cls(site, segments, pairs, tuple(parts), date, pattern, _paging_names(parts))

    @property
    def section(self) -> tuple[str, ...]:
        return _section(self.segments)

    @property
    def words(self) -> Counter[str]:
        """The words of its segments and values, but for its page number, which a new filter resets."""
        paging = self.paging_names
        values = (value for name, value in self.parts if name not in paging and value != "page")
        return Counter(WORD.findall(" ".join(values).lower()))

    def without(self, names: Collection[str]) -> "UrlParts":
        """The same URL without these parameters, and with "*" for these segments."""
        if not names or not any(name in names for name, _ in self.parts):
            return self
        segments = tuple("*" if name in names else value for name, value in self.parts[: len(self.segments)])
        return self.build(self.site, segments, tuple(pair for pair in self.pairs if pair[0] not in names))

    def text(self, hiding: Collection[str] = ()) -> str:
        """A form in which to compare URLs, with "*" for the values of some parts."""
        shown = (f"{name}={'*' if name in hiding else value}" for name, value in sorted(self.parts))
        return f"{self.site} {'&'.join(shown)}"


@lru_cache(maxsize=4096)
def parts_of(url: str) -> UrlParts:
    # A rendered page's hash route counts as more of its path.
    path, _, query = url[len(origin_of(url)) :].replace("#", "/", 1).partition("?")
    if ";" in path:
        path, query = _PATH_PARAMETER.sub("", path), "&".join([*_PATH_PARAMETER.findall(path), query])
    segments = tuple(unquote(segment) for segment in path.split("/") if segment)
    pairs = tuple(parse_qsl(query.replace(";", "&"), keep_blank_values=True))
    # In "?2031-03-05" or "?17", the value stands where a name would.
    pairs = tuple(("=", name) if not value and name[:1].isdigit() else (name, value) for name, value in pairs)
    return UrlParts.build(site_of(url), segments, pairs)


def _section(segments: tuple[str, ...]) -> tuple[str, ...]:
    """The first segment, or the first two if a language comes first."""
    return segments[: 2 if segments and _LANGUAGE.fullmatch(segments[0]) else 1]


@lru_cache(maxsize=256)
def shape_of(segment: str) -> str:
    return re.sub(r"(?:^-)?\d+", "*", _TOKEN.sub("*", segment))[:100]


def is_token(value: str) -> bool:
    return bool(_TOKEN.search(value))


def _paging_names(parts: list[Part]) -> frozenset[str]:
    """As in "?page=7", "/page/7" and "/page-7.html"."""
    names, previous = set(), ""
    for name, value in parts:
        if name[0] != "/":
            label = "page" if name == "p" else name
        else:
            label = previous if value.isdecimal() else _ENDING_NUMBER.sub("", value)
            label, previous = (label if label != value else ""), value
        if 0 < len(label) < 60 and _is_paging_name(label):
            names.add(name)
    return frozenset(names)


@lru_cache(maxsize=1024)
def _is_paging_name(label: str) -> bool:
    return bool(_PAGING_NAME.fullmatch(label))


@quick_dataclass
class Step:
    """A link to another page of the same series: it differs only in a number, a date or a token."""

    # The parts that differ.
    names: frozenset[str]
    # In days if the dates differ. None if only a token does, so that the direction is not known.
    distance: int | None
    is_paging: bool


def step_between(page: UrlParts, link: UrlParts) -> Step | None:
    if page.site != link.site or len(page.segments) != len(link.segments):
        return None
    before, after = dict(page.parts), dict(link.parts)
    changed = [name for name in after | before if before.get(name) != after.get(name)]
    paging, distance = page.paging_names | link.paging_names, None
    dated = page.date.names if page.date and link.date and page.pattern == link.pattern else frozenset()
    for name in changed:
        old, new = before.get(name), after.get(name)
        if old is None or new is None:
            if name not in paging:
                return None
        elif _reorders_columns(old, new):
            return None
        elif _NUMBER.sub("*", old) == _NUMBER.sub("*", new) and not is_token(old):
            differences = (
                int(b) - int(a) for a, b in zip(_NUMBER.findall(old), _NUMBER.findall(new), strict=False)
            )
            distance = distance or next(filter(None, differences), None)
        elif not (name in paging or _are_both_tokens(old, new) or (name in dated and len(new) < 30)):
            return None
    if page.date and link.date and not dated.isdisjoint(changed):
        distance = (link.date.day - page.date.day).days
    return Step(frozenset(changed), distance, not paging.isdisjoint(changed)) if changed else None


def _reorders_columns(one: str, other: str) -> bool:
    """Whether both sort a table by the same columns, as "2.1" and "-1.2" do."""
    if not ("." in one and SORT_COLUMNS.fullmatch(one) and SORT_COLUMNS.fullmatch(other)):
        return False
    return sorted(one.replace("-", "").split(".")) == sorted(other.replace("-", "").split("."))


def _are_both_tokens(one: str, other: str) -> bool:
    """A random token may happen to lack digits or letters, so it is enough to be as long as the other."""
    return (is_token(one) or is_token(other)) and (len(one) == len(other) or is_token(one) == is_token(other))

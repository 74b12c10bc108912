"""Which of the items' fields a table shows, and which of their values are pictures."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from crawler.model.item import is_empty
from crawler.report.templating import is_web_url
from crawler.service.console.pictures import TYPES_BY_EXTENSION

_MAX_COLUMNS, _MAX_COLUMNS_ON_REQUEST = 7, 100
# These say how the crawl came to an item, so they give way to any others.
_ABOUT_THE_CRAWL = (
    "status",
    "depth",
    "referrer",
    "seed",
    "fetched_at",
    "modified_at",
    "canonical",
    "language",
)
_EXTENSION = f"(?:{'|'.join(map(re.escape, TYPES_BY_EXTENSION))})"
_PICTURE_URL = re.compile(rf"^[^?#]*{_EXTENSION}(?:$|[?#])", re.IGNORECASE)
_PICTURE_FIELD = re.compile(
    r"(?<![a-z])(image|img|photo|picture|thumb|thumbnail|logo|cover)s?(?![a-z])", re.IGNORECASE
)
_SAVED_FILE = re.compile(r"[0-9a-f]{64}\.\w{1,5}")


def columns_of(
    items: Iterable[Mapping[str, Any]], *, shows_all: bool = False, wanted: Iterable[str] = ()
) -> tuple[list[str], int]:
    """Also returns how many fields are left out. Those that are `wanted` are not."""
    is_filled: dict[str, bool] = {}
    with_pictures: set[str] = set()
    for item in items:
        for name, value in item.items():
            is_filled[name] = is_filled.get(name, False) or not is_empty(value)
            with_pictures |= {name} if pictures_in(name, value) else set()
    is_of_a_page = {"fetched_at", "depth"} <= is_filled.keys()
    names = sorted(is_filled, key=lambda name: name not in with_pictures)
    if not shows_all and (is_of_a_page or len(names) > _MAX_COLUMNS):
        names = [
            name for name in names if is_filled[name] and not (is_of_a_page and name in _ABOUT_THE_CRAWL)
        ]
    names = names[: _MAX_COLUMNS_ON_REQUEST if shows_all else _MAX_COLUMNS]
    names += [name for name in dict.fromkeys(wanted) if name in is_filled and name not in names]
    return names, len(is_filled) - len(names)


def is_saved_file(value: object) -> bool:
    return isinstance(value, str) and bool(_SAVED_FILE.fullmatch(value))


def pictures_in(field: str, value: object) -> list[str]:
    """The URLs, or the names of the saved files. There are none unless the whole value is pictures."""
    values: list[Any] = [one for one in (value if isinstance(value, list) else [value]) if one is not None]
    return values if all(_is_picture(field, one) for one in values) else []


def _is_picture(field: str, value: Any) -> bool:
    if is_web_url(value):
        return bool(_PICTURE_URL.search(value) or _PICTURE_FIELD.search(field))
    return is_saved_file(value) and bool(_PICTURE_URL.search(value))

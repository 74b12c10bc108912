"""Turning what a parser yields into JSON."""

import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from enum import Enum
from hashlib import blake2b
from pathlib import PurePath
from typing import Any
from uuid import UUID

from crawler.errors import PageError, UsageError
from crawler.model.file_links import take_placeholders
from crawler.model.item import STAND_IN, Item, as_item, is_empty
from crawler.options import MB, Options
from crawler.reasons import Reason
from crawler.spiders.pydantic_models import dump_model, in_order, is_model


def is_item(value: object) -> bool:
    if isinstance(value, Mapping):
        return True
    return is_model(value) or (dataclasses.is_dataclass(value) and not isinstance(value, type))


def item_json(
    item: object, options: Options, page_type: str | None = None, session: str | None = None
) -> str:
    """One line of strict JSON that UTF-8 can encode. `session` is the one that its page is pinned to."""
    try:
        text = _STRICT_ENCODER.encode(item)
    except ValueError:
        # JSON has no NaN or infinity; they become null, as in JavaScript.
        text = _STRICT_ENCODER.encode(
            json.loads(json.dumps(item, default=_json_value), parse_constant=lambda _: None)
        )
    if not text.startswith("{"):
        raise UsageError(f"{type(item).__name__} does not dump to a dict, as an item must; put it in one")
    text, file_links = take_placeholders(_encodable(text), session)
    size = len(text) if text.isascii() else len(text.encode())
    if size > (max_mb := options.max_item_mb) * MB:
        raise PageError(
            Reason.ITEM_TOO_LARGE, f"an item is {size / MB:.3g} MB; raise --max-item-mb from {max_mb:g}"
        )
    class_name = None if isinstance(item, Mapping) else type(item).__name__
    key = _key_of(text, class_name, options.item_key) if options.item_key else None
    type_name = class_name or page_type
    return Item.of(text, type_name, key, file_links) if type_name or key or file_links else text


def _encodable(text: str) -> str:
    """Replace half of a surrogate pair, as when an API cuts its text in the middle of an emoji."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _key_of(text: str, class_name: str | None, fields: Sequence[str]) -> str | None:
    """None if one of the fields is empty, since a broken selector must not make all items one.

    Each class has keys of its own, as a product and a seller may have the same id. Dicts have no class, so
    they share their keys, whichever parser gave them.
    """
    item = json.loads(text)
    values = {name: item.get(name) for name in fields}
    if any(map(is_empty, values.values())):
        return None
    return blake2b(json.dumps([class_name, values], sort_keys=True).encode(), digest_size=16).hexdigest()


def one_for_each_key(items: Iterable[str]) -> list[str]:
    """The items without those whose key an earlier one has. In a crawl, the result store does this."""
    kept: dict[object, str] = {}
    for position, item in enumerate(items):
        full_key = as_item(item).key or ""
        key = full_key.removesuffix(STAND_IN) or position
        is_original = full_key == key
        # An original takes the place of a copy that stood in for it.
        if key not in kept or (is_original and as_item(kept[key]).key != key):
            kept[key] = item
    return list(kept.values())


def _json_value(value: Any) -> object:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal) and not value.is_finite():
        return None
    # These become text. For a Decimal, that is because most JSON readers would round a number to a float.
    if isinstance(value, Decimal | UUID | PurePath):
        return str(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return in_order(value)
    if is_model(value):
        return dump_model(value)
    if is_item(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    hint = "to keep a file, use page.save()" if isinstance(value, bytes) else "turn it into text or a number"
    raise UsageError(f"an item holds a value of type {type(value).__name__}, which JSON cannot carry; {hint}")


_STRICT_ENCODER = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_json_value
)

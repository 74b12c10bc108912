"""Reading an item's values for people, who search, compare and sort them as they are shown."""

import json
import re
from decimal import Decimal
from typing import Any

from crawler.model.item import is_empty

# Numbers keep their digits, as 24.90 does.
_decode = json.JSONDecoder(parse_int=Decimal, parse_float=Decimal).decode
_PLAIN_NUMBER = re.compile(r"[\s$€£¥₹]*([-+]?\d{1,30}(?:\.\d{1,30})?)[\s$€£¥₹]*")


def read_item(text: str) -> dict[str, Any]:
    item: dict[str, Any] = _decode(text)
    return item


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ", ".join(filter(None, map(as_text, value)))
    if isinstance(value, dict):
        if value.keys() == {"amount", "currency"}:
            return " ".join(filter(None, (as_text(value["amount"]), as_text(value["currency"]))))
        return "; ".join(f"{name}: {as_text(one)}" for name, one in value.items() if not is_empty(one))
    return "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)


def as_number(value: object) -> Decimal | None:
    """A price counts as its amount, and a text as a number if it has nothing else but a currency's sign."""
    if isinstance(value, dict):
        value = value.get("amount")
    if isinstance(value, str) and (number := _PLAIN_NUMBER.fullmatch(value)):
        return Decimal(number[1])
    return value if isinstance(value, Decimal) else None

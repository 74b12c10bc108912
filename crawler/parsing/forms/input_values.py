"""The value that an <input> starts with, by the HTML Standard's "value sanitization algorithms"."""

import re
from datetime import date
from decimal import ROUND_FLOOR, Decimal

from selectolax.lexbor import LexborNode

from crawler.parsing.html.nodes import attribute

_SPACES = " \t\n\f\r"
# No real number or colour is written longer than this.
_MAX_LENGTH = 100
_NUMBER = re.compile(r"-?(?:\d+|\d*\.\d+)(?:[eE][-+]?\d{1,2})?", re.ASCII)
_DATE = r"(?P<date>\d{4}-\d\d-\d\d)"
_TIME = r"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,3})?)?"
_NO_SECONDS = re.compile(r"(?<=:\d\d):00(?:\.0+)?$")
# A field of one of these types is empty unless its value has this form.
_FORMS = {
    "number": _NUMBER,
    "date": re.compile(_DATE, re.ASCII),
    "month": re.compile(r"\d{4}-(?:0[1-9]|1[0-2])", re.ASCII),
    "week": re.compile(r"\d{4}-W(?:0[1-9]|[1-4]\d|5[0-3])", re.ASCII),
    "time": re.compile(_TIME, re.ASCII),
    "datetime-local": re.compile(f"{_DATE}[T ]{_TIME}", re.ASCII),
}


def input_value(field: LexborNode, kind: str) -> str:
    value = attribute(field, "value") or ""
    if kind == "range":
        return _range_value(field)
    if kind == "color":
        return _color(value)
    if kind in _FORMS:
        valid = _FORMS[kind].fullmatch(value)
        if not (valid and _has_real_date(valid)):
            return ""
        return _NO_SECONDS.sub("", value.replace(" ", "T")) if kind == "datetime-local" else value
    value = re.sub("[\r\n]", "", value)
    if kind == "email" and "multiple" in field.attrs:
        return ",".join(address.strip(_SPACES) for address in value.split(","))
    return value.strip(_SPACES) if kind in ("email", "url") else value


def _has_real_date(value: re.Match[str]) -> bool:
    try:
        return "date" not in value.groupdict() or bool(date.fromisoformat(value["date"]))
    except ValueError:
        return False


def _color(value: str) -> str:
    # Imported here to save start-up time, since few forms have a colour.
    from tinycss2.color3 import RGBA, parse_color

    color = parse_color(value[:_MAX_LENGTH])
    channels = color[:3] if isinstance(color, RGBA) else (0, 0, 0)
    return "#" + "".join(f"{round(255 * min(max(channel, 0), 1)):02x}" for channel in channels)


def _range_value(field: LexborNode) -> str:
    """The slider's position. It is in the middle unless a value is given, and always on a step."""

    def number(name: str, default: Decimal) -> Decimal:
        written = attribute(field, name) or ""
        return Decimal(written) if _NUMBER.fullmatch(written) and len(written) < _MAX_LENGTH else default

    lowest = number("min", Decimal(0))
    highest = max(lowest, number("max", Decimal(100)))
    value = min(max(number("value", (lowest + highest) / 2), lowest), highest)
    if (attribute(field, "step") or "").lower() != "any":
        step = max(number("step", Decimal(1)), Decimal(0)) or Decimal(1)
        base = number("min", number("value", Decimal(0)))
        nearest = base + ((value - base) / step + Decimal("0.5")).to_integral_value(ROUND_FLOOR) * step
        on_steps = (one for one in (nearest, nearest - step, nearest + step) if lowest <= one <= highest)
        value = next(on_steps, value)
    return f"{value.normalize():f}"

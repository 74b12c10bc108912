"""Values in meta, cb_kwargs and items, as JSON that keeps their types. Nothing is pickled.

A value that JSON lacks is a dict whose key "$" names its kind. Only the kinds below can be made again, so a
stored value cannot have a worker call a function of its choice.
"""

import dataclasses
import inspect
import math
import re
import sys
from base64 import b64decode, b64encode
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial, reduce
from importlib import import_module
from pathlib import Path, PosixPath
from types import ModuleType
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import scrapy
from itemadapter import ItemAdapter
from scrapy.link import Link

from crawler.errors import CrawleryError

# For each type: how a value becomes a simpler one, and how it is made from that.
_CONVERSIONS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    float: (repr, float),
    bytes: (lambda data: b64encode(data).decode(), b64decode),
    tuple: (list, tuple),
    set: (list, set),
    frozenset: (list, frozenset),
    deque: (lambda queue: [list(queue), queue.maxlen], lambda parts: deque(*parts)),
    range: (lambda steps: [steps.start, steps.stop, steps.step], lambda parts: range(*parts)),
    dict: (lambda mapping: [list(pair) for pair in mapping.items()], dict),
    OrderedDict: (dict, OrderedDict),
    Counter: (dict, Counter),
    defaultdict: (
        lambda mapping: [mapping.default_factory, dict(mapping)],
        lambda parts: defaultdict(*parts),
    ),
    datetime: (
        lambda moment: [
            moment.isoformat(),
            getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None),
        ],
        lambda parts: (
            datetime.fromisoformat(parts[0]).astimezone(ZoneInfo(parts[1]))
            if parts[1]
            else datetime.fromisoformat(parts[0])
        ),
    ),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (lambda span: [span.days, span.seconds, span.microseconds], lambda parts: timedelta(*parts)),
    Decimal: (str, Decimal),
    Fraction: (str, Fraction),
    UUID: (str, UUID),
    PosixPath: (str, Path),
    re.Pattern: (lambda pattern: [pattern.pattern, pattern.flags], lambda parts: re.compile(*parts)),
    Link: (lambda link: [link.url, link.text, link.fragment, link.nofollow], lambda parts: Link(*parts)),
}
_FROM_SIMPLER = {kind.__name__: make for kind, (_, make) in _CONVERSIONS.items()}
# The classes that may be values themselves, as a defaultdict's factory is.
_BUILT_IN_CLASSES = {kind.__name__: kind for kind in (list, dict, set, int, float, str)}


class NotSerializable(CrawleryError):
    pass


class ValueCodec:
    def __init__(self, spider: scrapy.Spider, modules: Mapping[str, ModuleType]) -> None:
        self._spider = spider
        # The spider's own modules as it was loaded, which another crawl may since have replaced.
        self._modules = modules

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.encode(one) for one in value]
        if kind is dict and "$" not in value and all(type(key) is str for key in value):
            return {key: self.encode(one) for key, one in value.items()}
        if kind in _CONVERSIONS:
            return {"$": kind.__name__, "value": self.encode(_CONVERSIONS[kind][0](value))}
        return self._encode_object(value)

    def _encode_object(self, value: Any) -> Any:
        if inspect.ismethod(value) and value.__self__ is self._spider:
            return {"$": "method", "value": self.method_name(value)}
        if isinstance(value, partial):
            return {"$": "partial", "value": self.encode([value.func, list(value.args), value.keywords])}
        if isinstance(value, type) and value in _BUILT_IN_CLASSES.values():
            return {"$": "class", "value": value.__name__}
        if isinstance(value, Enum):
            parts = value.value
        elif isinstance(value, scrapy.Request):
            parts = {name: getattr(value, name) for name in value.attributes} | {
                "headers": dict(value.headers)
            }
        elif isinstance(value, tuple) and hasattr(value, "_fields"):
            parts = list(value)
        elif isinstance(value, dict) and not isinstance(value, type):
            parts = dict(value)
        elif ItemAdapter.is_item(value):
            parts = dict(ItemAdapter(value))
        elif isinstance(value, str):
            # Libraries such as lxml give their own subclasses.
            return str.__str__(value)
        else:
            raise NotSerializable(f"a value of type {type(value).__name__} cannot be sent to another process")
        return {"$": "object", "class": self.class_name(type(value)), "value": self.encode(parts)}

    def method_name(self, method: Any) -> str:
        """A decorator may have given the method another name than the one that the class has for it."""
        if getattr(self._spider, method.__name__, None) == method:
            return str(method.__name__)
        for kind in type(self._spider).__mro__:
            for name, function in vars(kind).items():
                if function is method.__func__ and getattr(self._spider, name) == method:
                    return name
        raise NotSerializable(f"the spider has no method by the name of {method.__name__}")

    def class_name(self, kind: type) -> str:
        if "<locals>" in kind.__qualname__:
            raise NotSerializable(f"the class {kind.__name__} is defined inside a function")
        return f"{kind.__module__}:{kind.__qualname__}"

    def decode(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self.decode(one) for one in data]
        if not isinstance(data, dict):
            return data
        if "$" not in data:
            return {key: self.decode(one) for key, one in data.items()}
        value = self.decode(data["value"])
        match data["$"]:
            case "method":
                return getattr(self._spider, value)
            case "partial":
                return partial(value[0], *value[1], **value[2])
            case "class":
                return _BUILT_IN_CLASSES[value]
            case "object":
                return _made_from(self.find_class(data["class"]), value)
        return _FROM_SIMPLER[data["$"]](value)

    def find_class(self, name: str) -> Any:
        module_name, _, path = name.partition(":")
        module = self._modules.get(module_name) or sys.modules.get(module_name)
        if module is None and module_name.partition(".")[0] in sys.modules:
            module = import_module(module_name)
        try:
            return reduce(getattr, path.split("."), module)
        except AttributeError:
            raise NotSerializable(
                f"the class {name} is not there; import it at the top of the spider"
            ) from None


def _made_from(kind: Any, parts: Any) -> Any:
    if issubclass(kind, Enum):
        return kind(parts)
    if issubclass(kind, scrapy.Request):
        return kind(**parts)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, parts)
    if hasattr(kind, "model_construct"):
        return kind.model_construct(**parts)
    # The item's own __init__ has run once already, and may take other arguments or change the values again.
    item = kind.__new__(kind)
    if issubclass(kind, scrapy.Item):
        scrapy.Item.__init__(item)
        item._values.update(parts)
    elif issubclass(kind, dict):
        dict.update(item, parts)
    elif dataclasses.is_dataclass(kind) or hasattr(kind, "__attrs_attrs__"):
        for name, value in parts.items():
            object.__setattr__(item, name, value)
    else:
        raise NotSerializable(f"a value of type {kind.__name__} cannot be made again in another process")
    return item

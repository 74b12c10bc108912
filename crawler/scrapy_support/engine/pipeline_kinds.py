"""Recognising the pipelines that begin empty each time that they open, and so need every item again.

A pipeline that is not recognised gets only the items that it has not finished with.
"""

import re
from collections.abc import Iterator
from types import CodeType
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings
from scrapy.statscollectors import StatsCollector

from crawler.scrapy_support.inspection import own_classes

_EMPTIES_TABLE = re.compile(r"\b(drop\s+table|truncate\s+table|delete\s+from\s+\S+\s*;?\s*$)", re.IGNORECASE)
# SQLAlchemy's and PyMongo's ways to do the same.
_EMPTYING_CALLS = {"drop_all", "drop", "drop_collection", "drop_database"}
# None of these is a connection to another system.
_PLAIN = (set, dict, list, tuple, str, int, float, type(None), Crawler, Spider, BaseSettings, StatsCollector)


def empties_its_table(pipeline: Any) -> bool:
    """Whether its code drops or empties a table, other than for a single item."""
    return any(
        not _EMPTYING_CALLS.isdisjoint(code.co_names)
        or any(isinstance(constant, str) and _EMPTIES_TABLE.search(constant) for constant in code.co_consts)
        for code in _code_of(pipeline)
        if code.co_name != "process_item"
    )


def filters_in_memory(pipeline: Any) -> bool:
    """Whether it drops items by a set or a dict, and has nowhere to write. Ask before its first item."""
    shared = [value for kind in own_classes(type(pipeline)) for value in vars(kind).values()]
    own = list(getattr(pipeline, "__dict__", {}).values())
    has_empty_memory = any(isinstance(value, set | dict) and not value for value in (*own, *shared))
    has_no_output = all(isinstance(value, _PLAIN) for value in own) and not hasattr(pipeline, "close_spider")
    return (
        has_empty_memory and has_no_output and any("DropItem" in code.co_names for code in _code_of(pipeline))
    )


def _code_of(pipeline: Any) -> Iterator[CodeType]:
    for value in (value for kind in own_classes(type(pipeline)) for value in vars(kind).values()):
        if code := getattr(getattr(value, "__func__", value), "__code__", None):
            yield code

"""Recognising, from a pipeline's code, whether it needs its items again in a replay."""

import re
from collections.abc import Iterator, Mapping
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
_WRITES_ROW = re.compile(r"\b(insert|replace|merge)\s+(\w+\s+){0,2}into\b", re.IGNORECASE)
# The calls that write in the DB-API, SQLAlchemy, PyMongo, Django and peewee.
_WRITING_CALLS = {"commit", "insert_one", "insert_many", "update_one", "replace_one", "bulk_write"}
_WRITING_CALLS |= {"bulk_create"}
# Django and peewee write with these too, but so do libraries for workbooks, images and other files.
_SAVING_CALLS = {"save", "create"}
_READS_ROW = re.compile(r"\bselect\s.+\sfrom\s", re.IGNORECASE | re.DOTALL)
_READING_CALLS = {"query", "select", "find_one", "count_documents", "objects"}
_OPENING = {"__init__", "from_crawler", "open_spider", "spider_opened"}
_CLOSING = {"close_spider", "spider_closed"}
# None of these is a connection to another system.
_PLAIN = (set, dict, list, tuple, str, int, float, type(None), Crawler, Spider, BaseSettings, StatsCollector)


def empties_its_table(pipeline: Any) -> bool:
    """Whether its code drops or empties a table, other than for a single item."""
    return any(
        _uses(code, _EMPTYING_CALLS, _EMPTIES_TABLE)
        for code in _code_of(pipeline)
        if code.co_name != "process_item"
    )


def known_to_have_item(pipelines: Mapping[str, Any], refuser: str) -> set[str]:
    """The pipelines that must have written an item, given that `refuser` passed it before and now drops it.

    One that writes in batches may have lost the item, unless it alone can have put it where `refuser` looked.
    """
    calls = _WRITING_CALLS | _SAVING_CALLS
    writers = {name: found for name, one in pipelines.items() if (found := _writing_methods(one, calls))}
    looks_in_database = any(_uses(code, _READING_CALLS, _READS_ROW) for code in _code_of(pipelines[refuser]))
    if looks_in_database and len(writers) == 1 and _writing_methods(pipelines[min(writers)], _WRITING_CALLS):
        return set(writers)
    return {name for name, methods in writers.items() if methods.isdisjoint(_run_at_close(pipelines[name]))}


def _writing_methods(pipeline: Any, calls: set[str]) -> set[str]:
    writing = {code.co_name for code in _code_of(pipeline) if _uses(code, calls, _WRITES_ROW)}
    return writing - _OPENING


def _run_at_close(pipeline: Any) -> set[str]:
    closing = [code for code in _code_of(pipeline) if code.co_name in _CLOSING]
    return {name for code in closing for name in (code.co_name, *code.co_names)}


def _uses(code: CodeType, calls: set[str], statement: re.Pattern[str]) -> bool:
    return not calls.isdisjoint(code.co_names) or any(
        isinstance(constant, str) and statement.search(constant) for constant in code.co_consts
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

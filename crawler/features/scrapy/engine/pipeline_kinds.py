"""Recognising, from a pipeline's code, whether it needs its items again in a replay."""

import re
import sys
from collections.abc import Iterator, Mapping
from inspect import getattr_static
from types import CodeType
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings
from scrapy.statscollectors import StatsCollector

from crawler.features.scrapy.inspection import own_classes

_REMOVES_ROWS = re.compile(r"\b(drop\s+table|truncate\s|delete\s+from)", re.IGNORECASE)
# The same in SQLAlchemy, Django, PyMongo and Redis.
_REMOVING_CALLS = {"drop_all", "drop", "drop_collection", "drop_database", "delete", "delete_many", "flushdb"}
_WRITES_ROW = re.compile(r"\b(insert|replace|merge)\s+(\w+\s+){0,2}into\b", re.IGNORECASE)
# The calls that write in the DB-API, SQLAlchemy, PyMongo, Django and peewee.
_WRITING_CALLS = {"commit", "insert_one", "insert_many", "update_one", "replace_one", "bulk_write"}
_WRITING_CALLS |= {"bulk_create"}
# Django and peewee write with these too, but so do libraries for workbooks, images and other files.
_SAVING_CALLS = {"save", "create"}
_READS_ROW = re.compile(r"\bselect\s.+\sfrom\s", re.IGNORECASE | re.DOTALL)
_READING_CALLS = {"query", "select", "find_one", "count_documents", "objects"}
OPENING = {"__init__", "from_crawler", "open_spider", "spider_opened"}
# With these, a pipeline puts an item in a file, or keeps it for one.
_KEEPING_CALLS = {"write", "writerow", "writerows", "export_item", "dump", "print", "append", "extend"}
# None of these is a connection to another system.
_PLAIN = (set, dict, list, tuple, str, int, float, type(None), Crawler, Spider, BaseSettings, StatsCollector)


def empties_its_table(pipeline: Any) -> bool:
    """Whether it removes rows as it opens."""
    methods = _Methods(pipeline)
    return bool(methods.using(_REMOVING_CALLS, _REMOVES_ROWS) & methods.reached_from(OPENING))


def writes_only_to_database(pipeline: Any) -> bool:
    """Whether its items go to a database, so that any file of its own holds something else."""
    methods = _Methods(pipeline)
    for_item = methods.reached_from({"process_item"})
    keeps_items = any(methods.names_in(name) & _KEEPING_CALLS for name in for_item)
    return not keeps_items and bool(methods.using(_WRITING_CALLS, _WRITES_ROW) & for_item)


def depends_on_database(pipeline: Any) -> bool:
    """Whether what it makes of an item may differ once it has written that item."""
    return bool(_Methods(pipeline).using(_WRITING_CALLS, _WRITES_ROW) - OPENING)


def known_to_have_item(pipelines: Mapping[str, Any], refuser: str) -> set[str]:
    """The pipelines that must have written an item, given that `refuser` passed it before and now drops it.

    One that writes in batches may have lost the item, unless it alone can have put it where `refuser` looked.
    """
    methods = {name: _Methods(pipeline) for name, pipeline in pipelines.items()}
    calls = _WRITING_CALLS | _SAVING_CALLS
    writers = {
        name: found for name, one in methods.items() if (found := one.using(calls, _WRITES_ROW) - OPENING)
    }
    looks_in_database = methods[refuser].using(_READING_CALLS, _READS_ROW)
    if looks_in_database and len(writers) == 1 and depends_on_database(pipelines[min(writers)]):
        return set(writers)
    return {name for name, writing in writers.items() if writing.isdisjoint(methods[name].run_later())}


class _Methods:
    """A pipeline's own methods, with the names and the texts that each uses."""

    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline
        self._code: dict[str, list[CodeType]] = {}
        for code in _code_of(pipeline):
            self._code.setdefault(code.co_name, []).extend(_with_inner_functions(code))

    def names_in(self, method: str) -> set[str]:
        return {name for code in self._code[method] for name in code.co_names}

    def using(self, calls: set[str], statement: re.Pattern[str]) -> set[str]:
        """The methods that make one of these calls, or use a text with this statement."""
        module = sys.modules.get(type(self._pipeline).__module__)

        def uses(method: str) -> bool:
            names = self.names_in(method)
            values = [
                getattr_static(owner, name, None) for owner in (self._pipeline, module) for name in names
            ]
            values += (constant for code in self._code[method] for constant in code.co_consts)
            return bool(names & calls) or any(
                isinstance(one, str) and statement.search(one) for one in values
            )

        return set(filter(uses, self._code))

    def reached_from(self, methods: set[str]) -> set[str]:
        """These methods and all that they call. One that they only connect to a signal does not count."""
        reached, new = set[str](), methods & self._code.keys()
        while new:
            reached |= new
            callers = (method for method in new if "signals" not in self.names_in(method))
            new = {name for method in callers for name in self.names_in(method) & self._code.keys()} - reached
        return reached

    def run_later(self) -> set[str]:
        """The methods that may run at its close or on a signal, and not only as it opens or gets an item."""
        return self.reached_from(self._code.keys() - self.reached_from({"process_item", *OPENING}))


def _with_inner_functions(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_functions(constant)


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

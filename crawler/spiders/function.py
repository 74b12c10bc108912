"""A spider that is only a parse function in the caller's own process, as in a notebook."""

import inspect
import os
from collections import ChainMap
from collections.abc import Callable
from types import FunctionType, ModuleType

from crawler.errors import UsageError
from crawler.model.parsers import check_call
from crawler.spiders.python import PythonSpider
from crawler.spiders.spider import SpiderSource


class FunctionSpider(PythonSpider):
    """The function's neighbours named `start` or `options` are the program's own, so they are not used."""

    can_be_loaded_by_workers = False

    def __init__(self, parse: object) -> None:
        if not isinstance(parse, FunctionType):
            raise UsageError(f"parse must be a function that takes a page, not a {type(parse).__name__}")
        check_call(parse, ())
        self._neighbours = ChainMap(dict(inspect.getclosurevars(parse).nonlocals), parse.__globals__)
        module = ModuleType(parse.__module__)
        vars(module).update(parse=parse, __file__=parse.__code__.co_filename)
        # Nothing shows whether the function has been edited, so its digest is new each time.
        super().__init__(SpiderSource("python", "a parse function", os.urandom(8).hex()), module)
        self.path = None

    def _register_sibling_parser(self, function: Callable[..., object]) -> str:
        assert isinstance(function, FunctionType)
        if self._parsers.setdefault(function.__name__, function) is not function:
            raise UsageError(
                f"two different parsers are named {function.__name__}(); "
                "define it only once, and not inside another parser"
            )
        self._names[function] = function.__name__
        return function.__name__

    def _find_parser(self, name: str) -> FunctionType | None:
        """A run that is continued may have requests for a parser that no page has named yet."""
        found = self._parsers.get(name) or self._neighbours.get(name)
        return found if isinstance(found, FunctionType) else None

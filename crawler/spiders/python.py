"""A spider written as a Python module."""

import ast
import inspect
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from types import FunctionType, ModuleType

from greenlet import GreenletExit

from crawler.errors import CrawleryError, PageError, UsageError, suggestion
from crawler.model.file_links import check_no_placeholder
from crawler.model.parsers import BROWSER_SETTINGS, DEFAULT_PARSER, check_call
from crawler.model.request import Request
from crawler.options import Options, validate_options
from crawler.parsing.page import Link, Page
from crawler.reasons import Reason
from crawler.spiders import imports
from crawler.spiders.hooks import Hooks, find_hooks
from crawler.spiders.items import is_item, item_json
from crawler.spiders.pydantic_models import is_model
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.spiders.spider import Spider, SpiderOutput, SpiderSource, check_link_count
from crawler.spiders.tracebacks import describe

_FUNCTIONS = {"should_follow": ("url",), "on_error": ("request", "error")}
_TYPED_TEXT = re.compile(r" - (?:\w+\.)?(?:fill|type|press|pressSequentially)\(.*")


class PythonSpider(Spider):
    def __init__(
        self,
        source: SpiderSource,
        module: ModuleType,
        sources: Iterable[bytes] = (),
        project: Path | None = None,
    ) -> None:
        options = getattr(module, "options", {})
        if not isinstance(options, Mapping):
            raise UsageError(f'{source.name}: options must be a dict, like {{"rate": 2}}')
        super().__init__(source, validate_options(options, source.name))
        self._module = module
        self.path = self._file = Path(getattr(module, "__file__", None) or source.name)
        self._project = project
        self.has_start = hasattr(module, "start")
        self._parsers = {name: one for name, one in vars(module).items() if isinstance(one, FunctionType)}
        # A function with two names is one parser, or its pages would be fetched once under each.
        self._names: dict[object, str] = {one: name for name, one in self._parsers.items()}
        if DEFAULT_PARSER in self._parsers:
            self._names[self._parsers[DEFAULT_PARSER]] = DEFAULT_PARSER
        self._check_module()
        # The source is searched for calls that need an extra, so that a missing one is reported early.
        calls = [
            node for text in sources for node in imports.syntax_nodes(text) if isinstance(node, ast.Call)
        ]
        hooks = find_hooks(source.name, self._parsers, calls)
        self.hooks = Hooks(
            **{name: partial(self._call_hook, hook) for name, hook in hooks.items()}, act=self._act
        )
        self.needs_browser = any(map(_asks_to_render, calls))
        self.needs_converter = any(map(_asks_for_markdown, calls))

    def start(self, arguments: dict[str, str]) -> Iterator[Request]:
        start = getattr(self._module, "start", ())
        if callable(start):
            self._check_start_arguments(start, arguments)
        elif arguments:
            name = next(iter(arguments))
            raise UsageError(
                f"--arg {name}=... needs a start function in {self.source.name}: def start({name})"
            )
        return self._seeds(start, arguments)

    def has_parser(self, name: str) -> bool:
        try:
            return self._find_parser(name) is not None
        except Exception:
            # The parser is in a sibling module that the spider imports lazily, and that import fails here.
            return False

    def should_follow(self, url: str) -> bool:
        try:
            return self._follows(url)
        except BaseException as error:
            raise self._failure(error) from error

    def on_error(self, request: Request, error: PageError, options: Options) -> SpiderOutput:
        if not hasattr(self._module, "on_error"):
            return SpiderOutput()
        return self._collect(lambda: self._module.on_error(request, error), request, options)

    def _parse(self, request: Request, page: Page) -> SpiderOutput:
        return self._collect(
            lambda: self._require_parser(request.parser)(page, **request.arguments), request, page.options
        )

    def _call_hook(self, hook: Callable[[object], object], argument: object) -> object:
        try:
            return hook(argument)
        except PageError:
            raise
        except BaseException as error:
            # A hook's source often holds a password or a key, which must stay out of records and logs.
            raise self._failure(error, quote=False) from error

    async def _act(self, action: str | FunctionType, tab: object) -> None:
        try:
            await (self._require_parser(action) if isinstance(action, str) else action)(tab)
        except PageError:
            raise
        except (Exception, SystemExit) as error:
            # The source may hold a password, and Playwright's log of a call repeats what was typed.
            failure = self._failure(error, quote=False)
            raise PageError(failure.reason, _TYPED_TEXT.sub("", failure.detail)) from error

    def _collect(self, call: Callable[[], object], parent: Request, options: Options) -> SpiderOutput:
        """Call one of the user's functions, and divide its results into items and requests."""
        items, requests, declined = [], [], []
        results: object = None
        try:
            results = call()
            for result in _as_iterable(results):
                if isinstance(result, Request):
                    check_no_placeholder(result)
                    if self._follows(result.url):
                        child = result.inheriting(parent.session) if parent.session else result
                        requests.append(self._with_parser_name(child))
                    else:
                        declined.append(result.url)
                    check_link_count(len(requests) + len(declined), options)
                elif is_item(result) and not isinstance(result, Link):
                    items.append(item_json(result, options, session=parent.session))
                elif result is not None:
                    raise _bad_result_error(result)
        except PageError:
            raise
        except BaseException as error:
            raise self._failure(error, results) from error
        return SpiderOutput(items, requests, declined=declined)

    def _failure(self, error: BaseException, results: object = None, *, quote: bool = True) -> PageError:
        """The page's error for an exception in user code, unless the exception should stop the process."""
        # Celery shuts a worker down by raising subclasses of SystemExit, wherever the worker happens to be.
        is_shutdown = isinstance(error, SystemExit) and type(error) is not SystemExit
        # Only the main thread gets a real Ctrl-C.
        is_ctrl_c = isinstance(error, KeyboardInterrupt) and _is_main_thread()
        if is_shutdown or is_ctrl_c or isinstance(error, GreenletExit):
            raise error
        # Quitting the debugger acts as Ctrl-C. A worker has no terminal, and its debugger quits by itself.
        if type(error).__name__ == "BdbQuit" and os.isatty(0):
            raise KeyboardInterrupt
        detail = describe(error, self._file, results, project=self._project, quote=quote)
        return PageError(Reason.PARSER_ERROR, detail)

    def _follows(self, url: str) -> bool:
        return not hasattr(self._module, "should_follow") or bool(self._module.should_follow(url))

    def _seeds(self, start: object, arguments: dict[str, str]) -> Iterator[Request]:
        try:
            start = start(**arguments) if callable(start) else start
            for seed in _as_iterable(start):
                if not isinstance(seed, str | Request):
                    raise UsageError(f"start must give URLs or Requests, not {type(seed).__name__}")
                yield self._with_parser_name(typed_seed(seed) if isinstance(seed, str) else seed)
        except (Exception, SystemExit) as error:
            raise CrawleryError(describe(error, self._file, start, project=self._project)) from error

    def _with_parser_name(self, request: Request) -> Request:
        """The request with the name that any worker will find its parser by."""
        if action := request.act_function:
            request = request.with_named_action(
                self._names.get(action) or self._register_sibling_parser(action)
            )
        function = request.function
        if function is None:
            function = self._require_parser(request.parser)
            check_call(function, tuple(request.arguments))
        name = self._names.get(function) or self._register_sibling_parser(function)
        return request if name == request.parser else request.named(name)

    def _register_sibling_parser(self, function: Callable[..., object]) -> str:
        module = imports.name_as_imported(function.__module__) or function.__module__
        name = f"{module}.{function.__name__}"
        if self._find_parser(name) is not function:
            raise UsageError(
                f"workers cannot find the {'action' if inspect.iscoroutinefunction(function) else 'parser'} "
                f"{function.__name__}() by name; "
                "define or import it at the top level of the spider, or of a file beside it"
            )
        self._names[function] = name
        return name

    def _find_parser(self, name: str) -> FunctionType | None:
        module, _, function = name.rpartition(".")
        if module and name not in self._parsers:
            found = getattr(self._sibling(module), function, None)
            if isinstance(found, FunctionType):
                self._parsers[name] = found
        return self._parsers.get(name)

    def _sibling(self, name: str) -> ModuleType | None:
        for value in list(vars(self._module).values()):
            if isinstance(value, ModuleType) and value.__name__ == name and self._is_in_spider_folder(value):
                return value
        if imports.name_as_imported(self._module.__name__) is None or not all(
            map(str.isidentifier, name.replace("-", "_").split("."))
        ):
            return None
        try:
            return imports.import_sibling(self._module, name)
        except ModuleNotFoundError:
            return None

    def _is_in_spider_folder(self, module: ModuleType) -> bool:
        return Path(getattr(module, "__file__", None) or "").parent == self._file.parent

    def _require_parser(self, name: str) -> FunctionType:
        parser = self._find_parser(name)
        if parser is None:
            hint = suggestion(name, self._parsers) or f"; define {name}(page), or name another in the request"
            raise UsageError(f'there is no parser "{name}"{hint}')
        return parser

    def _check_module(self) -> None:
        name = self.source.name
        if not self.has_start and hasattr(self._module, "start_urls"):
            raise UsageError(f'{name} has "start_urls"; did you mean "start"?')
        if not self.has_start and DEFAULT_PARSER not in self._parsers:
            raise UsageError(f"{name} is not a spider: define start = [URL] and a function parse(page)")
        for hook, parameters in _FUNCTIONS.items():
            try:
                if hasattr(self._module, hook):
                    inspect.signature(getattr(self._module, hook)).bind(*parameters)
            except TypeError:
                raise UsageError(
                    f"{name}: {hook} must be a function {hook}({', '.join(parameters)})"
                ) from None
        for hook in (*_FUNCTIONS, "start", DEFAULT_PARSER):
            function = self._parsers.get(hook)
            if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
                raise UsageError(f"{name}: {hook}() is async; write it with a plain def")

    def _check_start_arguments(self, start: Callable[..., object], arguments: dict[str, str]) -> None:
        parameters = inspect.signature(start).parameters.values()
        named = [one for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
        takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters)
        known = list(arguments) if takes_any else [one.name for one in named]
        required = [one.name for one in named if one.default is one.empty]
        check_arguments(self.source.name, arguments, known, required)


def _is_main_thread() -> bool:
    """Under gevent, this is false in a task's greenlet."""
    return threading.current_thread() is threading.main_thread()


def check_arguments(spider: str, given: Iterable[str], known: list[str], required: list[str]) -> None:
    """Compare the names given with --arg to those that a spider's start takes."""
    for name in given:
        if name not in known:
            hint = suggestion(name, known) or f"; it takes {', '.join(known) or 'none'}"
            raise UsageError(f'{spider}: start has no argument "{name}"{hint}')
    for name in required:
        if name not in given:
            raise UsageError(f'{spider}: start needs "{name}"; give it with --arg {name}=VALUE')


def _as_iterable(results: object) -> Iterable[object]:
    if results is None:
        return ()
    if (
        isinstance(results, Iterable)
        and not isinstance(results, str | bytes | Mapping)
        and not is_model(results)
    ):
        return results
    return (results,)


def _bad_result_error(result: object) -> UsageError:
    hint = "yield a dict, a dataclass, a Pydantic model or a request"
    if isinstance(result, Link | str):
        hint = "to follow it, yield page.follow(link); to keep it, put it in a dict"
    elif isinstance(result, Iterable):
        hint = 'for several results, write "yield from"'
    return UsageError(f"a parser gave a value of type {type(result).__name__}; {hint}")


def _method_name(call: ast.Call) -> str | None:
    return call.func.attr if isinstance(call.func, ast.Attribute) else None


def _asks_for_markdown(call: ast.Call) -> bool:
    """Other libraries have a `markdown` too, which takes a variable and not a selector."""
    return _method_name(call) == "markdown" and all(isinstance(one, ast.Constant) for one in call.args)


def _asks_to_render(call: ast.Call) -> bool:
    def is_set(name: str | None, value: ast.expr) -> bool:
        return bool(value.value) if isinstance(value, ast.Constant) else name == "act"

    return _method_name(call) == "replace" and any(
        keyword.arg in BROWSER_SETTINGS and is_set(keyword.arg, keyword.value) for keyword in call.keywords
    )

"""The list of features. The core finds their parts by these names. Only a feature's own commands import it.

A feature is a folder under features/, which may have any of these parts:

    page_hooks.py     what it does for each page; see engine/page_hooks.py
    run_hooks.py      what it adds to a run's verdict, status, summary and report; see engine/run_hooks.py
    adapter.py        how it loads another framework's spiders; see spiders/adapters.py
    stored_spider.py  how it makes a spider of its own from a `SpiderSource`, with no file
    lua/              its scripts for Redis
"""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

# Hooks are called in this order, and the first feature's wrappers are the innermost.
FEATURES = (
    "sessions",
    "archive",
    "traps",
    "audit",
    "mirror",
    "health",
    "learning",
    "scrapy",
    "firecrawl",
)


def paths_of(part: str) -> dict[str, Path]:
    """By feature, the file or folder of this name, for the features that have one."""
    paths = {name: Path(__file__).with_name("features") / name / part for name in FEATURES}
    return {name: path for name, path in paths.items() if path.exists()}


@cache
def modules_of(part: str) -> dict[str, Any]:
    return {name: import_module(f"crawler.features.{name}.{part}") for name in paths_of(f"{part}.py")}

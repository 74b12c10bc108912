"""Reads an output such as postgresql://HOST/DATABASE?table=NAME or sqlite:///PATH?table=NAME."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from crawler.errors import UsageError

_SCHEME = re.compile(r"(postgres|postgresql|postgresql\+psycopg|sqlite)://", re.IGNORECASE)
_TABLE_SETTING = re.compile(r"[?&]table=([^&@]*)(?=&|$)")
# PostgreSQL cuts names after 63 bytes, and any other character would need quotes in the user's queries.
_TABLE_NAME = re.compile(r"[a-z_][a-z0-9_]{0,62}")


@dataclass(frozen=True)
class TableAddress:
    # As `--store` takes it. It may hold a password.
    database_url: str = field(repr=False)
    table: str


def is_table(target: str) -> bool:
    return bool(_SCHEME.match(target))


def refuse_other_urls(target: str) -> None:
    """Other errors quote the output, and a mistyped URL may hold a password."""
    if not is_table(target) and re.match(r"\s*[A-Za-z][\w+.-]+:/", target):
        raise UsageError(
            "an output that is a URL must look like postgresql://USER@HOST/DATABASE?table=NAME "
            "or sqlite:///PATH?table=NAME"
        )


def read_address(target: str) -> TableAddress:
    """No error quotes the URL, since it may hold a password."""
    scheme = target.partition(":")[0].lower()
    if not (settings := list(_TABLE_SETTING.finditer(target))):
        raise UsageError(f"a {scheme}:// output must name its table; end it with ?table=NAME")
    setting, table = settings[-1], unquote(settings[-1][1])
    if not _TABLE_NAME.fullmatch(table) or table.startswith(("crawlery_", "sqlite_", "pg_")):
        raise UsageError(
            'the name after ?table= must be up to 63 lower-case letters, digits and "_", '
            'and not begin with a digit, "crawlery_", "sqlite_" or "pg_"'
        )
    before, after = target[: setting.start()], target[setting.end() :]
    url = before + (setting[0][0] + after[1:] if after else "")
    if scheme == "sqlite":
        path = url.partition("://")[2]
        if not path.startswith("/") or "?" in path:
            raise UsageError("a SQLite output must look like sqlite:///ABSOLUTE/PATH?table=NAME")
        url = f"sqlite://{os.path.normpath(unquote(path))}"
    return TableAddress(url, table)

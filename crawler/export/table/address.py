"""Reads an output such as postgresql://HOST/DATABASE?table=NAME or sqlite:///PATH?table=NAME."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from crawler.errors import UsageError

_SCHEME = re.compile(r"(postgres|postgresql|postgresql\+psycopg|sqlite)://", re.IGNORECASE)
# PostgreSQL cuts names after 63 bytes, and any other character would need quotes in the user's queries.
_TABLE_NAME = re.compile(r"[a-z_][a-z0-9_]{0,62}")


@dataclass(frozen=True)
class TableAddress:
    # As `--store` takes it. It may hold a password.
    database_url: str = field(repr=False)
    table: str
    # Whether it gets items as they are stored.
    is_live: bool = False


def is_table(target: str) -> bool:
    return bool(_SCHEME.match(target))


def read_address(target: str) -> TableAddress:
    """No error quotes the URL, since it may hold a password."""
    scheme = target.partition(":")[0].lower()
    url, table = _take_setting(target, "table")
    url, live = _take_setting(url, "live")
    if table is None:
        raise UsageError(f"a {scheme}:// output must name its table; end it with ?table=NAME")
    if live not in (None, "true", "false"):
        raise UsageError("a table's live= must be true or false")
    if not _TABLE_NAME.fullmatch(table) or table.startswith(("crawlery_", "sqlite_", "pg_")):
        raise UsageError(
            'the name after ?table= must be up to 63 lower-case letters, digits and "_", '
            'and not begin with a digit, "crawlery_", "sqlite_" or "pg_"'
        )
    if scheme == "sqlite":
        path = url.partition("://")[2]
        if not path.startswith("/") or "?" in path:
            raise UsageError("a SQLite output must look like sqlite:///ABSOLUTE/PATH?table=NAME")
        url = f"sqlite://{os.path.normpath(unquote(path))}"
    return TableAddress(url, table, live == "true")


def _take_setting(url: str, name: str) -> tuple[str, str | None]:
    """The URL without this setting, and its value."""
    if not (settings := list(re.finditer(rf"[?&]{name}=([^&@]*)(?=&|$)", url))):
        return url, None
    setting = settings[-1]
    before, after = url[: setting.start()], url[setting.end() :]
    return before + (setting[0][0] + after[1:] if after else ""), unquote(setting[1])

"""An output whose name holds "{type}", which stands for one file for each type of item."""

import os
import re
import unicodedata
from collections.abc import Iterable

from crawler.errors import UsageError
from crawler.export.columns import distinct_names

PLACEHOLDER = "{type}"

_MAX_NAME_BYTES = 100


def is_by_type(target: str) -> bool:
    return PLACEHOLDER in target


def check_pattern(target: str) -> None:
    if PLACEHOLDER in os.path.dirname(target):
        raise UsageError(
            f'"{target}" has {PLACEHOLDER} in the name of a folder; '
            f'put it in the name of the file, as in "out/{PLACEHOLDER}.csv"'
        )


def targets_by_type(target: str, types: Iterable[str]) -> dict[str, str]:
    """The output for each type. No two differ only in case, which many file systems ignore."""
    ordered = sorted(types)
    names = distinct_names(map(_file_name, ordered), key=str.casefold)
    return {type: target.replace(PLACEHOLDER, name) for type, name in zip(ordered, names, strict=True)}


def _file_name(type: str) -> str:
    """A spec's page type may be any text, such as "../a"."""
    name = re.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", type))
    return name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip(".-") or "item"

"""Judging class names and ids: which mean something, and which a build tool or a layout made."""

import re
from functools import lru_cache

_UTILITY = re.compile(
    r"(text|font|bg|border|flex|grid|items|justify|align|gap|space|leading|tracking|rounded|shadow|max|min"
    r"|col|row|d|w|h|[mp][trblxyse]?|order|float|pull|overflow|has|is|js|u|list|no|print|lg|md|sm|xl)-.*"
    r"|flex|grid|row|col|block|inline|relative|absolute|hidden|clearfix|container|wrapper|inner|left|right"
    r"|center|bold|italic|uppercase|capitalize|small|large|active|selected|first|last|odd|even|group"
)
_GENERATED = re.compile(
    r"^(css|sc|jsx|svelte|emotion|ng|data-v)-|^_|\d\d\d|[a-zA-Z]\d+[a-zA-Z]|\d[A-Z]|^\w\d+$"
)
# CSS Modules add a hash to the name that the author wrote, as in Product_title__x8Fq3.
_WITH_HASH = re.compile(r"(.*[a-z]{4}.*?[_-]+)([A-Za-z0-9][\w-]{4,7})")


@lru_cache(20_000)
def name_words(name: str) -> frozenset[str]:
    """The words in a name such as productPrice or recipe-ingredients, in lower case and the singular."""
    found = re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}", name)
    return frozenset(word.lower().removesuffix("s") if len(word) > 3 else word.lower() for word in found)


def is_plain(name: str) -> bool:
    """Whether it can stand in a selector without escapes."""
    return re.fullmatch(r"[A-Za-z_][\w-]*", name) is not None


def is_generated(name: str) -> bool:
    has_random_case = len(re.findall(r"[a-z]?[A-Z][a-z]?(?![a-z])", name)) >= 2 and not name.isupper()
    return bool(_GENERATED.search(name)) or has_random_case


def is_utility(name: str) -> bool:
    return _UTILITY.fullmatch(name) is not None


def stem(name: str) -> str | None:
    """The part of a name before its hash, if it has both."""
    found = _WITH_HASH.fullmatch(name)
    return found[1] if found and is_generated(name) and not is_generated(found[1]) else None

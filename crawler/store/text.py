"""Text from pages may hold NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 cannot carry."""

import re

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace each character that cannot be stored with U+FFFD."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


def storable_json(text: str) -> str:
    """Escape each character that cannot be stored, so that the JSON keeps its value."""
    # Inside a JSON string, Python's escape for a surrogate is also JSON's.
    return text.encode("utf-8", "backslashreplace").decode().replace("\0", "\\u0000")

"""Finding and replacing the URLs in CSS.

A CSS parser keeps an object for every token, which takes about 50 times the size of the text. So this scans
for the few tokens that matter, by the rules of the CSS Syntax Module, and keeps none of them.
"""

import re
import sys
from collections.abc import Callable, Iterator
from io import StringIO
from typing import NamedTuple

_MAY_HAVE_URL = re.compile(r"url\(|@import|image-set\(", re.IGNORECASE)

_COMMENT = r"/\*.*?(?:\*/|\Z)"
_ESCAPE = r"\\(?:[0-9a-f]{1,6}(?:\r\n|[ \t\n\r\f])?|\r\n|.)"
_STRING = rf""""(?:[^"\\\n\r\f]+|{_ESCAPE})*+"?|'(?:[^'\\\n\r\f]+|{_ESCAPE})*+'?"""
# Comments, strings and escapes are matched so that nothing inside them is taken for a URL. The lookahead
# only saves time.
_TOKEN = re.compile(
    rf"""(?=[/"'\\@()ui])(?:
        {_COMMENT}
        | \\.
        | @namespace\b(?:[^;{{}}"']+|{_STRING})*+
        | @import(?:\s+|{_COMMENT})*+(?P<imported>{_STRING})
        | (?<![-\w\#@])url\(\s*+(?:(?P<quoted>{_STRING})|(?P<bare>(?:[^)\\]+|\\.)*+)\)?)
        | (?P<string>{_STRING})
        | (?P<image_set>image-set\()
        | (?P<opening>\()
        | (?P<closing>\))
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE | re.ASCII,
)
_FLAGS = re.IGNORECASE | re.DOTALL | re.ASCII
_EACH_ESCAPE = re.compile(_ESCAPE, _FLAGS)
# Browsers ignore a URL without quotes that holds a space, a quote or a parenthesis.
_VALID_BARE_URL = re.compile(rf"""((?:[^\s"'(\\]+|{_ESCAPE})*+)\s*""", _FLAGS)
_NEEDS_ESCAPE = re.compile(r'["\\\n\r\f<]')
# How far before a URL the name of its property is looked for.
_MAX_DECLARATION_LENGTH = 500


class CssUrl(NamedTuple):
    href: str
    # Where it is written, including any quotes.
    start: int
    end: int


def css_urls(css: str) -> Iterator[CssUrl]:
    """The URL of each url(), @import and image-set()."""
    if not _MAY_HAVE_URL.search(css):
        return
    # The strings directly inside image-set() are URLs. Those in a type() within it are not.
    depth, image_set_depth = 0, None
    for token in _TOKEN.finditer(css):
        kind = token.lastgroup
        if kind == "bare":
            if valid := _VALID_BARE_URL.fullmatch(token[kind]):
                yield CssUrl(_unescaped(valid[1]), *token.span(kind))
        elif kind in ("imported", "quoted") or (kind == "string" and depth == image_set_depth):
            written = token[kind]
            if len(written) > 1 and written.endswith(written[0]):
                yield CssUrl(_unescaped(written[1:-1]), *token.span(kind))

        if kind in ("opening", "quoted", "image_set"):
            depth += 1
        if kind == "image_set":
            image_set_depth = depth
        elif kind == "closing":
            if depth == image_set_depth:
                image_set_depth = None
            depth -= 1


def replace_css_urls(css: str, replace: Callable[[CssUrl], str]) -> str:
    """The text with the href that `replace` gives for each URL. All else stays exactly as it was."""
    changed, copied_to = StringIO(), 0
    for url in css_urls(css):
        if (href := replace(url)) != url.href:
            escaped = _NEEDS_ESCAPE.sub(lambda character: f"\\{ord(character[0]):x} ", href)
            changed.write(f'{css[copied_to : url.start]}"{escaped}"')
            copied_to = url.end
    if not copied_to:
        return css
    changed.write(css[copied_to:])
    return changed.getvalue()


def property_of(css: str, url: CssUrl) -> str:
    """The name, in lower case, of the property whose value holds this URL."""
    before = css[max(0, url.start - _MAX_DECLARATION_LENGTH) : url.start]
    declaration = before[max(map(before.rfind, ";{}")) + 1 :].rpartition("*/")[2]
    return declaration.partition(":")[0].strip().lower()


def _unescaped(text: str) -> str:
    return _EACH_ESCAPE.sub(_escaped_character, text) if "\\" in text else text


def _escaped_character(escape: re.Match[str]) -> str:
    written = escape[0][1:]
    if written[0] not in "0123456789abcdefABCDEF":
        # An escaped line break only continues a string on the next line.
        return written.strip("\r\n\f")
    code = int(written, 16)
    is_valid = 0 < code <= sys.maxunicode and not 0xD800 <= code <= 0xDFFF
    return chr(code) if is_valid else "\ufffd"

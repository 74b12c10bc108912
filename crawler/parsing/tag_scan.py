"""One pass over a page's source, for the few tags that matter before it is parsed or that few pages have.

Each pass over the source takes a fifth as long as parsing it, so the guard and the tree share this one.
"""

import re
from typing import NamedTuple


def html_spaces(pattern: bytes) -> bytes:
    """Narrow each "\\s", which must be in brackets, to HTML's white space. That lacks the vertical tab."""
    return pattern.replace(rb"\s", rb"\t\n\f\r ")


# What stands between a tag's name and its ">". It is quicker than a pattern that tells the attributes apart.
ATTRIBUTES = html_spaces(rb"""(?:[^>=]++|=[\s]*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))*+""")
_RARE_NAME = rb"(base|area|i?frame|meta|link|object|embed|template)"
# Formatting tags, long <a> tags, <html> and <body>.
_COSTLY_NAME = (
    rb"(a(?=[^>]{200})|b(?:ig|ody)?|code|em|font|html|i|nobr|s(?:mall|trike|trong)?|tt|u)(?=[\s/>])"
)
_CLOSED_SOON = rb"[^>]{0,200}+>[^<]*+(?:</?(?:span|a\b)[^<]*+){0,60}+</\2>"
# This only saves time. It passes over the commonest tags before any name is compared.
_QUICK_FILTER = rb"(?=[a-cefhil-os-uA-CEFHIL-OS-U][^pP])(?!a [^>]{0,198}+>|li[ >]|t[dr][ >])"

_RARE_TAG = re.compile(b"<" + _RARE_NAME, re.IGNORECASE)
_NOTABLE_TAG = re.compile(
    rb"<%b(?i:%b|%b(?!%b)(%b))" % (_QUICK_FILTER, _RARE_NAME, _COSTLY_NAME, _CLOSED_SOON, ATTRIBUTES)
)


class NotableTags(NamedTuple):
    """The names are in lower case. What only looks like a tag, as in a script, is included."""

    # One name for each <base>, <area>, <frame>, <iframe>, <meta>, <link>, <object>, <embed> and <template>.
    rare: list[bytes]
    # The name and attributes of each tag that the parser may have to copy or merge many times.
    costly: list[tuple[bytes, bytes]]


def notable_tags(markup: bytes) -> NotableTags:
    rare, costly = [], []
    for rare_name, costly_name, attributes in _NOTABLE_TAG.findall(markup):
        if rare_name:
            rare.append(rare_name.lower())
        else:
            costly.append((costly_name.lower(), attributes))
            # What seems a quoted value may hold real tags, if its quotation mark was only text in a script.
            rare += map(bytes.lower, _RARE_TAG.findall(attributes))
    return NotableTags(rare, costly)

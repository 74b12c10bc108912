"""Asking trafilatura which passages belong to the article."""

import logging
import re
from typing import Any

from selectolax.lexbor import LexborNode

from crawler.parsing.content.article_body.passages import Passage
from crawler.parsing.html import nodes

logging.getLogger("trafilatura").setLevel(logging.CRITICAL)

# A passage is recognised in the library's output by a label: this sign, and its number as two Braille signs.
# Those count as no word, and pass through the library unchanged.
_LABEL, _BRAILLE = "\u2e3d", 0x2800
_LABELS = re.compile(f"{_LABEL}([\u2800-\u28ff])([\u2800-\u28ff])")


def judge(region: LexborNode, passages: list[Passage]) -> None:
    """Set `is_kept` of each passage. There may be at most 65,536."""
    # This is an optional extra, and slow to import.
    from trafilatura import bare_extraction

    for number, passage in enumerate(passages):
        passage.longest.insert_before(_LABEL + chr(_BRAILLE + number // 256) + chr(_BRAILLE + number % 256))
    markup = region.html if region.tag == "body" else f"<body>{region.html}</body>"
    nodes.remove([label for passage in passages if (label := passage.longest.prev)])
    document: Any = bare_extraction(f"<html>{markup}</html>", fast=True, include_comments=False)
    text = "".join(document.body.itertext()) if document else ""
    kept = {(ord(high) - _BRAILLE) * 256 + ord(low) - _BRAILLE for high, low in _LABELS.findall(text)}
    for number, passage in enumerate(passages):
        passage.is_kept = number in kept

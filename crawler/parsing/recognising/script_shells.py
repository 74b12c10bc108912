"""Recognising a page that is empty until its JavaScript has run."""

import re
from contextlib import suppress

from crawler.errors import PageError
from crawler.parsing.page import Page

SHELL_DETAIL = "it has scripts and almost no text, so it may need --render"
MAX_SHELL_LINKS = 10

# A shell may say "Loading…", and have a short menu.
_MAX_TEXT_LENGTH = 100
_MAX_END_TAGS = 150
_SCRIPT = re.compile(rb"<script(?![^>]*json)", re.IGNORECASE)
# An app is drawn into an empty element that it can find by name, or straight into the body.
_MOUNT_POINT = "div[id], main, body > :not(script, noscript, style, link, img, br, hr)"


def is_script_shell(page: Page) -> bool:
    # These tests rule out nearly every page before its text is read.
    if page.media_type != "text/html" or not _SCRIPT.search(page.body, 0, 100_000):
        return False
    if page.body.count(b"</") > _MAX_END_TAGS:
        return False
    with suppress(PageError):
        text = page.text()
        return len(text) <= _MAX_TEXT_LENGTH and (
            not text or any(map(_is_unfilled, page.texts(_MOUNT_POINT)))
        )
    return False


def _is_unfilled(text: str) -> bool:
    return not text or text.lower().startswith(("loading", "please wait"))

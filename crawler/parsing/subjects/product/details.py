"""A product's stock and pictures as the page shows them, for when its structured data lacks them."""

import re
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler.parsing.html import nodes
from crawler.parsing.html.image_sources import source_of
from crawler.parsing.subjects.product.layout import Layout
from crawler.parsing.subjects.titles import likeness
from crawler.parsing.values.booleans import is_in_stock
from crawler.parsing.values.element_texts import names_of

_TEXTS_NEAR_THE_TITLE, _LONGEST_NOTE = 60, 40
_GALLERY_NAMES = re.compile(r"gallery|product[-_]*(image|img|photo|media)|main[-_]?(image|img)|zoom")
NO_PICTURE = re.compile(
    r"logo|icon|sprite|placeholder|no[-_]?image|not[-_]found|spacer|blank|\.svg", re.IGNORECASE
)
_WORKING_BUTTON = ':is(button, [type="submit"]):not([disabled])'
_HIDDEN = re.compile(r"(?<![\w-])(hidden|hide|d-none)(?![\w-])|display: ?none")


def shown_availability(layout: Layout, buy_controls: list[LexborNode]) -> str | None:
    """A page may hold both answers, and leave it to a script which one shows."""
    own = (one for one in layout.texts[layout.title_position :] if not layout.is_foreign(one[0]))
    notes = (text for node, text in islice(own, _TEXTS_NEAR_THE_TITLE) if _is_about_stock(node, text))
    answers = set(map(is_in_stock, notes)) - {None}
    # A badge that says "Sold out" beside a button that works is hidden by a style sheet.
    if answers == {False} and any(one.css_first(_WORKING_BUTTON) for one in buy_controls):
        return None
    return ("in_stock" if answers.pop() else "out_of_stock") if len(answers) == 1 else None


def _is_about_stock(node: LexborNode, text: str) -> bool:
    around = [one for one in islice(nodes.ancestors(node), 3) if one.is_element_node]
    names = " ".join(f"{names_of(one)} {one.attrs.sget('style')}" for one in around)
    if len(text) > _LONGEST_NOTE or _HIDDEN.search(names) or any("hidden" in one.attrs for one in around):
        return False
    return " " not in text or bool(re.search("stock|sold|avail", f"{text.lower()} {names}"))


def shown_images(layout: Layout, name: str) -> list[str]:
    def shows_the_product(image: LexborNode) -> bool:
        around = " ".join(map(names_of, (image, *islice(nodes.ancestors(image), 4))))
        return likeness(image.attrs.sget("alt"), name) > 0.8 or bool(_GALLERY_NAMES.search(around))

    own = (one for one in layout.body.css("img") if shows_the_product(one) and not layout.is_foreign(one))
    return [source for source in map(source_of, own) if source and not NO_PICTURE.search(source)]

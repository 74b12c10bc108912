"""The unit in which pages are compared: one text, attribute, script, image or link target."""

from typing import NamedTuple


class Piece(NamedTuple):
    # A hash of the way from the root to its element. It is the same for like places on different pages.
    place: int
    # The tag, and the attribute if any. A product's heading differs by this from the links that name it.
    kind: str
    # Without what only repeats the URL, and as it was written.
    text: str
    written: str

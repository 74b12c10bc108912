"""An item on its way from a parser to the result store."""

from typing import NamedTuple, Self

# This marks the key that an item shares with its copies under other URLs.
COPY_KEY_START = "copy:"
# A copy's key ends with this. The store takes it off, and keeps the copy only until the original comes.
STAND_IN = "?"


class FileLink(NamedTuple):
    """A URL in an item that stands for a file to download. See file_links.py."""

    # Where its JSON string starts in the item's text.
    offset: int
    request_id: int


class Item(str):
    """The text of a JSON object, with what the text itself cannot say. Plain text is an item too."""

    # The name of its class or its page type. Without one, its type is the name of its page's parser.
    type_name: str | None = None
    # A hash of its --item-key fields, or in a run without those, a `copy_key`.
    key: str | None = None
    file_links: tuple[FileLink, ...] = ()

    @classmethod
    def of(
        cls,
        text: str,
        type_name: str | None = None,
        key: str | None = None,
        file_links: tuple[FileLink, ...] = (),
    ) -> Self:
        item = cls(text)
        item.type_name, item.key, item.file_links = type_name, key, file_links
        return item


def copy_key(digest: str, *, is_original: bool) -> str:
    """The key of an item that other URLs may give too. That of the canonical URL wins."""
    return f"{COPY_KEY_START}{digest}{'' if is_original else STAND_IN}"


def as_item(text: str) -> Item:
    return text if isinstance(text, Item) else Item(text)


def type_of(item: str, parser: str) -> str:
    """The type of an item that this parser gave."""
    return as_item(item).type_name or parser


def is_empty(value: object) -> bool:
    """Whether a field's value says nothing. Zero and false do say something."""
    return not value.strip() if isinstance(value, str) else value in (None, [], {})

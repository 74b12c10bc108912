"""What a browser is asked to do on a page, and what it brings back besides the DOM."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

# The names and values in a browser's local storage, for each origin.
LocalStorage = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True, slots=True)
class Actions:
    """They are done in the order of these fields, once the page has loaded."""

    # The spider's own function, which takes Playwright's page. It raises only PageError.
    act: Callable[[Any], Awaitable[None]] | None = None
    scroll: bool = False
    # A CSS selector.
    click: str | None = None
    screenshot: bool = False
    # Whether to note where each text and picture is on the screenshot.
    boxes: bool = False


NO_ACTIONS = Actions()
# A `Rendering.failed_load` that is about a request begins with this.
FAILED_LOAD = "could not load "


@dataclass(frozen=True, slots=True)
class Box:
    """Where a page shows a text or a picture, in pixels from its top left corner."""

    x: int
    y: int
    width: int
    height: int
    tag: str
    # The text, or the picture's URL.
    value: str
    # The target of the link that it is a part of.
    link: str | None


@dataclass(frozen=True, slots=True)
class PostedForm:
    """A form with which a page's script has tried to leave the page."""

    # Its Content-Type and Origin.
    headers: Mapping[str, str]
    body: bytes = field(repr=False)

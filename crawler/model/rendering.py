"""What a browser is asked to do on a page, and what it brings back besides the DOM."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crawler.model.download import Response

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


NO_ACTIONS = Actions()
# Every `Rendering.failed_load` begins with this.
FAILED_LOAD = "could not load "


@dataclass(frozen=True, slots=True)
class Rendering:
    # The replies to the page's XHR and fetch calls, in the order of the calls.
    responses: Sequence["Response"] = ()
    # The DOM of each frame.
    frames: Sequence["Response"] = ()
    # A PNG.
    screenshot: bytes | None = None
    # Why the actions ended before they were done.
    cut_short: str | None = None
    # The first of the site's own scripts or replies that the page could not load, and why.
    failed_load: str | None = None
    # Where the spider's own function left the tab, if that is another URL.
    final_url: str | None = None
    # This is read only for a login, and is never archived.
    local_storage: LocalStorage | None = field(default=None, repr=False)

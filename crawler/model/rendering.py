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
# A `Rendering.failed_load` that is about a request begins with this.
FAILED_LOAD = "could not load "


@dataclass(frozen=True, slots=True)
class PostedForm:
    """A form with which a page's script has tried to leave the page."""

    # Its Content-Type and Origin.
    headers: Mapping[str, str]
    body: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class Rendering:
    # The replies to the page's XHR and fetch calls, in the order of the calls.
    responses: Sequence["Response"] = ()
    # The DOM of each frame.
    frames: Sequence["Response"] = ()
    # A PNG.
    screenshot: bytes | None = None
    # Why the page was read before it had loaded whole, or before its actions were done.
    cut_short: str | None = None
    # What the page could not load or the browser could not do, and why.
    failed_load: str | None = None
    # Where the spider's own function left the tab, if that is another URL.
    final_url: str | None = None
    # Set if the response is a redirect, whose target is to get this form.
    form: PostedForm | None = None
    # This is read only for a login, and is never archived.
    local_storage: LocalStorage | None = field(default=None, repr=False)

"""The steps that a caller has a browser take on a page before it is read."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from crawler.errors import PageError
from crawler.reasons import Reason

# How long a wait, and any other action, looks for its element.
_WAIT_SECONDS, _ELEMENT_SECONDS = 30, 4
_SCROLL_PIXELS = 720


@dataclass(frozen=True)
class Action:
    type: Literal["wait", "click", "write", "press", "scroll"]
    selector: str | None = None
    seconds: float = 0
    # What is typed, or the name of the key that is pressed.
    text: str = ""
    is_upwards: bool = False
    # Whether a click is for every match of its selector.
    is_for_all: bool = False


async def take_actions(tab: Any, actions: Sequence[Action] = ()) -> None:
    """`tab` is Playwright's page."""
    # Playwright is an optional extra.
    from playwright.async_api import Error, TimeoutError

    for action in actions:
        seconds = _WAIT_SECONDS if action.type == "wait" else _ELEMENT_SECONDS
        tab.set_default_timeout(seconds * 1000)
        try:
            await _take(tab, action)
        except TimeoutError:
            problem = f"found nothing visible for {action.selector!r} in {seconds} s"
            raise PageError(Reason.PARSER_ERROR, f'the action "{action.type}" {problem}') from None
        except Error:
            # Playwright's message may quote what was typed, which may be a password.
            problem = "failed; check its selector or its key"
            raise PageError(Reason.PARSER_ERROR, f'the action "{action.type}" {problem}') from None


async def _take(tab: Any, action: Action) -> None:
    matches = tab.locator(f"css={action.selector}") if action.selector else None
    match action.type:
        case "wait":
            await (matches.first.wait_for() if matches else asyncio.sleep(action.seconds))
        case "click" if matches:
            # A click may remove its element, so the last match goes first.
            for element in reversed(await matches.all()) if action.is_for_all else [matches.first]:
                await element.click()
        case "write":
            await tab.keyboard.type(action.text)
        case "press":
            await tab.keyboard.press(action.text)
        case "scroll":
            if matches:
                await matches.first.hover()
            await tab.mouse.wheel(0, -_SCROLL_PIXELS if action.is_upwards else _SCROLL_PIXELS)

"""What in a response suggests that the site did not take its request as logged in."""

from contextlib import suppress

from crawler.engine.redirects import PERMANENT_STATUSES, REDIRECT_STATUSES
from crawler.errors import PageError
from crawler.model.download import Response, redirect_target
from crawler.model.urls import origin_of, path_of
from crawler.parsing.page import Page
from crawler.parsing.recognising import login_pages
from crawler.parsing.recognising.action_links.links import command_of_url
from crawler.reasons import Reason

# Each sign completes the sentence "The page now ...".
OFFERS_LOGIN = "offers to log in, and not to log out"
# 419 and 440 are what Laravel and IIS send when a session has expired.
_REFUSALS = (401, 403, 419, 440)


def signs_in(response: Response, page: Page) -> frozenset[str]:
    if response.status in _REFUSALS:
        return frozenset({f"answers with the status {response.status}"})
    if response.status in REDIRECT_STATUSES:
        return frozenset({"redirects"} if _may_lead_to_login(response) else ())
    signs = set()
    # The markup may be too complex to read.
    with suppress(PageError):
        if login_pages.asks_for_password(page):
            signs.add("asks for a password")
        if login_pages.has_login_title(page):
            signs.add("has the title of a login page")
        if login_pages.points_to_login(page) and not login_pages.offers_logout(page):
            signs.add("only points to a login")
        if login_pages.offers_login(page) and not login_pages.offers_logout(page):
            signs.add(OFFERS_LOGIN)
    return frozenset(signs)


def offers_logout(page: Page) -> bool:
    with suppress(PageError):
        return login_pages.offers_logout(page)
    return False


def _may_lead_to_login(redirect: Response) -> bool:
    target = redirect_target(redirect)
    if not target:
        return False
    if login_pages.names_login(target) or command_of_url(target) == Reason.LOGS_OUT:
        return True
    # A stranger may also be sent to the home page, to another site, or to a page that will lead back here.
    is_usual = path_of(target) == "/" or origin_of(target) != origin_of(redirect.url) or "?" in target
    return is_usual and redirect.status not in PERMANENT_STATUSES

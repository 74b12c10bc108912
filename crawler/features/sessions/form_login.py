"""--login: filling in a site's login form, for a spider that has no on_session of its own."""

import re

from selectolax.lexbor import LexborNode

from crawler.errors import PageError
from crawler.features.sessions.login import Session
from crawler.features.sessions.login_signs import offers_logout
from crawler.options import Options
from crawler.parsing.page import Page
from crawler.parsing.recognising.login_pages import asks_for_password
from crawler.reasons import Reason, http_reason

_PASSWORD = 'input[name][type="password" i]'
_TEXT_OR_PASSWORD = (
    f'input[name]:is(:not([type]), [type="text" i], [type="email" i], [type="tel" i]), {_PASSWORD}'
)
_REGISTERING = re.compile(r"regist|sign[-_]?up|create[-_]?account", re.IGNORECASE)
_REFUSING_WORDS = re.compile(r"wrong|incorrect|invalid|failed|denied|try again", re.IGNORECASE)
# After any of these, sending the password again might lock the account.
_REFUSALS = tuple(map(http_reason, (400, 401, 403, 422, 423, 429)))
_USE_COOKIES = "log in with a browser, and give its cookies instead"
_REFUSED = "the site did not accept the name and the password"


def log_in_through_form(options: Options, session: Session) -> None:
    assert options.login and options.login_url
    page = session.get(options.login_url)
    # The query is left out, because it may hold a token.
    where = page.url.partition("?")[0]
    if not (form := next(filter(_is_for_logging_in, page.tree.css("form") if page.is_html else ()), None)):
        raise PageError(Reason.LOGIN_FAILED, f"{where} has no form with a password; {_USE_COOKIES}")
    # Only a mark tells it from a form for registering that has the same fields.
    form.attrs["data-crawlery-login"] = "chosen"
    selector, fields = "form[data-crawlery-login]", _filled_in(form, options.login)
    request = page.submit(selector, fields)
    if request.method != "POST" or (
        options.login_url.startswith("https:") and request.url.startswith("http:")
    ):
        raise PageError(Reason.LOGIN_FAILED, f"the form at {where} would expose the password; {_USE_COOKIES}")
    try:
        answer = session.submit(page, selector, fields)
    except PageError as error:
        if error.reason in _REFUSALS:
            raise PageError(Reason.LOGIN_FAILED, f"{_REFUSED} ({error.reason})") from None
        raise
    # Such words may be a part of any page, so the login page has the last word.
    if answer.is_html and not asks_for_password(answer) and _may_be_refusal(answer):
        answer = session.get(options.login_url)
    if asks_for_password(answer) and not offers_logout(answer):
        raise PageError(Reason.LOGIN_FAILED, _REFUSED)


def _is_for_logging_in(form: LexborNode) -> bool:
    """A form with two passwords is for registering, or for changing one."""
    passwords = form.css(_PASSWORD)
    if len(passwords) != 1:
        return False
    names = (form.attrs.sget("action").partition("?")[0], form.attrs.sget("id"), form.attrs.sget("class"))
    is_named_otherwise = any(map(_REGISTERING.search, names)) and not re.search(
        "(?i)log[-_]?in", " ".join(names)
    )
    return not is_named_otherwise


def _may_be_refusal(answer: Page) -> bool:
    return not offers_logout(answer) and bool(_REFUSING_WORDS.search(answer.text()[:2000]))


def _filled_in(form: LexborNode, login: str) -> dict[str, str]:
    """The user's name goes in the last field before the password, if the form has one."""
    user, _, password = login.partition(":")
    names = [field.attrs.sget("name") for field in form.css(_TEXT_OR_PASSWORD)]
    position = names.index(form.css(_PASSWORD)[0].attrs.sget("name"))
    return {names[position]: password} | ({names[position - 1]: user} if position else {})

"""--login: filling in a site's login form, for a spider that has no on_session of its own."""

import re

from selectolax.lexbor import LexborNode

from crawler.errors import PageError
from crawler.features.sessions.login import RequestFailed, Session
from crawler.features.sessions.login_signs import offers_logout
from crawler.options import Options
from crawler.parsing.page import Page
from crawler.parsing.recognising.login_pages import asks_for_password
from crawler.reasons import Reason, http_reason

_PASSWORD = 'input[name][type="password" i]'
_TEXT_OR_PASSWORD = (
    f'input[name]:is(:not([type]), [type="text" i], [type="email" i], [type="tel" i]), {_PASSWORD}'
)
_LOGGING_IN = re.compile(r"log[-_]?[io]n|sign[-_]?in|session|current-password", re.IGNORECASE)
_REGISTERING = re.compile(r"regist(er|ration)|sign[-_]?up|create[-_]?(account|customer)|new-password", re.I)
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
    if not (form := _login_form(page)):
        raise PageError(Reason.LOGIN_FAILED, f"{where} has no form to log in with; {_USE_COOKIES}")
    # Only a mark tells it from a form for registering that has the same fields.
    form.attrs["data-crawlery-login"] = "chosen"
    selector, fields = "form[data-crawlery-login]", _filled_in(form, options.login)
    request = page.submit(selector, fields)
    was_secure = any(url.startswith("https:") for url in (options.login_url, page.url))
    if request.method != "POST" or (was_secure and request.url.startswith("http:")):
        raise PageError(Reason.LOGIN_FAILED, f"the form at {where} would expose the password; {_USE_COOKIES}")
    try:
        answer = session.submit(page, selector, fields)
    except RequestFailed as error:
        if error.method == "POST" and error.reason in _REFUSALS:
            raise PageError(Reason.LOGIN_FAILED, f"{_REFUSED} ({error.reason})") from None
        # The page that a login leads to may be missing, or forbidden to crawlers as an account's pages are.
        if error.method == "GET" and error.reason in (http_reason(404), Reason.ROBOTS):
            return
        raise
    # A refusal may come without the form. Its words could be any page's, so the login page decides.
    if answer.url == request.url and _may_be_refusal(answer):
        answer = session.get(options.login_url)
    if asks_for_password(answer) and not offers_logout(answer):
        raise PageError(Reason.LOGIN_FAILED, _REFUSED)


def _login_form(page: Page) -> LexborNode | None:
    """A form with two passwords is for registering, or for changing one."""
    forms = [form for form in page.tree.css("form") if len(form.css(_PASSWORD)) == 1] if page.is_html else []
    best = max(forms, key=_signs_of_logging_in, default=None)
    # Only its action is sure enough a sign to rule a form out.
    return best if best and _signs_of_logging_in(best)[0] >= 0 else None


def _signs_of_logging_in(form: LexborNode) -> list[int]:
    """The surest sign comes first. Each is 1 if it speaks for logging in, and -1 if for registering."""
    action = re.sub(r"^(\w+:)?//[^/]*", "", form.attrs.sget("action"))
    names = " ".join(form.attrs.sget(name) for name in ("id", "name", "class"))
    texts = (action, form.css(_PASSWORD)[0].attrs.sget("autocomplete"), names)
    return [bool(_LOGGING_IN.search(text)) - bool(_REGISTERING.search(text)) for text in texts]


def _may_be_refusal(answer: Page) -> bool:
    is_unclear = answer.is_html and not (asks_for_password(answer) or offers_logout(answer))
    return is_unclear and bool(_REFUSING_WORDS.search(answer.text()[:2000]))


def _filled_in(form: LexborNode, login: str) -> dict[str, str]:
    """The user's name goes in the last field before the password, if the form has one."""
    user, _, password = login.partition(":")
    names = [field.attrs.sget("name") for field in form.css(_TEXT_OR_PASSWORD)]
    position = names.index(form.css(_PASSWORD)[0].attrs.sget("name"))
    return {names[position]: password} | ({names[position - 1]: user} if position else {})

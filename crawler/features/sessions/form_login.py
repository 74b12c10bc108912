"""--login: filling in a site's login form, for a spider that has no on_session of its own."""

import json

from crawler.errors import PageError
from crawler.features.sessions.login import Session
from crawler.features.sessions.login_signs import offers_logout
from crawler.options import Options
from crawler.parsing.page import Element, Page
from crawler.parsing.recognising.login_pages import asks_for_password
from crawler.reasons import Reason, http_reason

_PASSWORD = 'input[name][type="password" i]'
_NAME_OR_PASSWORD = (
    'input[name]:is(:not([type]), [type="text" i], [type="email" i], [type="tel" i], [type="password" i])'
)
_USE_COOKIES = "log in with a browser, and give its cookies instead"
_REFUSED = "the site did not accept the name and the password"


def log_in_through_form(options: Options, session: Session) -> None:
    assert options.login and options.login_url
    page = session.get(options.login_url)
    # A form with two passwords is for registering, or for changing one.
    forms = [form for form in page.select("form") if len(form.select(_PASSWORD)) == 1] if page.is_html else []
    if not forms:
        raise PageError(Reason.LOGIN_FAILED, f"{_shown(page)} has no form with a password; {_USE_COOKIES}")
    fields = _filled_in(forms[0], options.login)
    has_fields = "".join(f":has(input[name={json.dumps(name, ensure_ascii=False)}])" for name in fields)
    request = page.submit(selector := f"form{has_fields}", fields)
    if request.method != "POST" or (page.url.startswith("https:") and request.url.startswith("http:")):
        raise PageError(
            Reason.LOGIN_FAILED, f"the form at {_shown(page)} would expose the password; {_USE_COOKIES}"
        )
    try:
        answer = session.submit(page, selector, fields)
    except PageError as error:
        if error.reason in map(http_reason, (400, 401, 403, 422)):
            raise PageError(Reason.LOGIN_FAILED, f"{_REFUSED} ({error.reason})") from None
        raise
    if asks_for_password(answer) and not offers_logout(answer):
        raise PageError(Reason.LOGIN_FAILED, _REFUSED)


def _filled_in(form: Element, login: str) -> dict[str, str]:
    """The user's name goes in the last field before the password, if the form has one."""
    user, _, password = login.partition(":")
    names = [field.attr("name") or "" for field in form.select(_NAME_OR_PASSWORD)]
    position = names.index(form.attr(_PASSWORD, "name") or "")
    return {names[position]: password} | ({names[position - 1]: user} if position else {})


def _shown(page: Page) -> str:
    return page.url.partition("?")[0]

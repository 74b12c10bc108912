"""The signs that a visitor is not logged in."""

import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from crawler.errors import PageError
from crawler.parsing.content.metadata import title
from crawler.parsing.page import Page
from crawler.parsing.recognising.action_links.links import judge_links, judge_url
from crawler.parsing.recognising.action_links.words import words_of
from crawler.reasons import Reason

_LOGIN_PATH = re.compile(
    r"(?<![a-z])(log[-_]?[io]n|sign[-_]?[io]n|sso|o?auth2?|authorize|authenticate)(?![a-z])", re.IGNORECASE
)
# This is searched for in the result of `words_of`, so it has no accents.
_LOG_IN = re.compile(
    r"\b(log ?[io]n|sign ?[io]n|logged out|signed out|session (has )?expired|access denied|permission denied"
    r"|anmeld\w+|einloggen|connexion|se connecter|iniciar sesion|iniciar sessao|entrar|accedi|inloggen"
    r"|zaloguj|logga in|giris yap|воити|вход)\b|ロクイン|登录|登入"
)
_LONGEST_LABEL = 100
_LARGEST_STUB_BYTES = 5000


def looks_like_login(url: str) -> bool:
    return bool(_LOGIN_PATH.search(urlsplit(url).path))


def names_login(url: str) -> bool:
    """Like `looks_like_login`, but in more languages, and in the query too."""
    return looks_like_login(url) or _says_log_in(unquote(url.partition("://")[2]))


def asks_for_password(page: Page) -> bool:
    return page.is_html and page.tree.css_first('input[type="password" i]') is not None


def has_login_title(page: Page) -> bool:
    return page.is_html and any(map(_says_log_in, (title(page.tree) or "", page.text("h1") or "")))


def offers_login(page: Page) -> bool:
    controls = page.tree.css("a, button") if page.is_html else []
    return any(_says_log_in(text) for node in controls if len(text := node.text().strip()) < 30)


def points_to_login(page: Page) -> bool:
    """Whether it is a stub that sends its visitor on to a login, by a link, a refresh or a script."""
    if not page.is_html or len(page.body) > _LARGEST_STUB_BYTES or len(page.tree.css("a[href]")) > 1:
        return False
    markup = page.tree.html or ""
    return bool(_LOGIN_PATH.search(markup) or _LOG_IN.search(markup.lower()))


def offers_logout(page: Page) -> bool:
    if not page.is_html:
        return False
    actions = (page.resolve(form.attrs.sget("action")) for form in page.tree.css("form[action]"))
    has_form = any(judge_url(url, page.url) == Reason.LOGS_OUT for url in actions if url)
    return has_form or Reason.LOGS_OUT in judge_links(page).values()


def is_login_page(page: Page) -> bool:
    """Whether logging in is what the page is for. Any page may have a login form in a corner."""
    with suppress(PageError):
        is_named_so = names_login(page.url) or has_login_title(page)
        return is_named_so and asks_for_password(page) and not offers_logout(page)
    return False


def _says_log_in(text: str) -> bool:
    return bool(_LOG_IN.search(" ".join(words_of(text[:_LONGEST_LABEL]))))

"""Pages that only pass a form on, as in single sign-on, and the rule that no retry sends a form again."""

import re

from crawler.errors import PageError
from crawler.model.download import HttpRequest, Response
from crawler.parsing.page import Page

# With these statuses a site says that it has turned the request away.
NOT_PROCESSED_STATUSES = (408, 429, 503)

# A page that only passes a form on has at most a few sentences, for browsers that run no scripts.
MAX_RELAY_TEXT_LENGTH = 500
_SUBMITS_OR_HAS_SCRIPT_FILE = re.compile(rb"submit\s*\(|\.click\s*\(|<script[^<>]{1,200}src", re.IGNORECASE)
_POST_METHOD = re.compile(rb"""method\s*=\s*["']?post""", re.IGNORECASE)
_FIELD_TO_FILL = 'select, textarea, input:not([type="hidden" i], [type="submit" i])'


def relay_target(document: Response) -> str | None:
    """Where the page's form goes, if the page has little else and the form has nothing to fill in."""
    if not (_POST_METHOD.search(document.body) and _SUBMITS_OR_HAS_SCRIPT_FILE.search(document.body)):
        return None
    page = Page(document)
    if len(page.text("body") or "") > MAX_RELAY_TEXT_LENGTH or page.select(_FIELD_TO_FILL):
        return None
    forms = page.tree.css('form[method="post" i]')
    return page.resolve(forms[0].attrs.sget("action")) if len(forms) == 1 else None


def may_have_been_processed(result: Response | PageError) -> bool:
    was_not_sent = isinstance(result, PageError) and result.was_not_sent
    return not (was_not_sent or result.status in NOT_PROCESSED_STATUSES)


def without_retry(error: PageError, page: HttpRequest) -> PageError:
    """The error of a page whose form the site may have processed."""
    if not error.retryable or (page.source and page.source.retries is not None):
        return error
    note = "the site may have processed the page's form, so it was not sent again"
    remedy = "" if page.is_login else ".replace(retries=N) allows that"
    return PageError(error.reason, "; ".join(filter(None, (error.detail, note, remedy))), status=error.status)

"""Whether a request that failed gets another try."""

from crawler.errors import LocalFault, PageError, SessionEnded
from crawler.frontier.protocol import Claim
from crawler.model.queued_request import QueuedRequest
from crawler.model.request import Request
from crawler.options import Options
from crawler.reasons import Reason

# With these statuses a site says that it has turned the request away.
_NOT_PROCESSED_STATUSES = (408, 429, 503)
_FORM_NOTE = "the site may have processed the form, so it was not sent again; .replace(retries=N) allows that"


def should_retry(queued: QueuedRequest, error: PageError, options: Options) -> bool:
    request = queued.request
    retries = options.retries if request.retries is None else request.retries
    # A local fault earns one more try. Workers do not count that try, so they go on until the fault ends.
    retries += isinstance(error, LocalFault)
    return error.retryable and queued.attempts < retries and not _might_double_a_form(request, error)


def failure_detail(request: Request, error: PageError) -> str:
    """The error's detail, and why there is no retry if any other request would have had one."""
    if error.retryable and _might_double_a_form(request, error):
        return "; ".join(filter(None, (error.detail, _FORM_NOTE)))
    return error.detail


def given_up_session(claim: Claim, error: SessionEnded) -> SessionEnded:
    """The error, with a detail that says why the page is not fetched with a new session."""
    if not claim.session:
        why = "the crawl has no session to renew; define on_session, or give --sessions"
    elif claim.queued.chain_method != "GET":
        why = f"it came after a {claim.queued.chain_method}'s redirect, so that was not sent again"
    else:
        why = "new sessions did not help; check the login, and when the spider raises this error"
    return SessionEnded(error.reason, "; ".join(filter(None, (error.detail, why))))


def _might_double_a_form(request: Request, error: PageError) -> bool:
    if not request.is_form or request.method == "GET":
        return False
    is_asked_for = request.retries is not None or error.reason == Reason.RETRY_REQUESTED
    return not (is_asked_for or error.was_not_sent or error.status in _NOT_PROCESSED_STATUSES)

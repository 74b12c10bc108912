"""Whether a request that failed gets another try."""

from crawler.errors import PageError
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
    return error.retryable and queued.attempts < retries and not _might_double_a_form(request, error)


def failure_detail(request: Request, error: PageError) -> str:
    """The error's detail, and why there is no retry if any other request would have had one."""
    if error.retryable and _might_double_a_form(request, error):
        return "; ".join(filter(None, (error.detail, _FORM_NOTE)))
    return error.detail


def _might_double_a_form(request: Request, error: PageError) -> bool:
    if not request.is_form or request.method == "GET":
        return False
    is_asked_for = request.retries is not None or error.reason == Reason.RETRY_REQUESTED
    return not (is_asked_for or error.was_not_sent or error.status in _NOT_PROCESSED_STATUSES)

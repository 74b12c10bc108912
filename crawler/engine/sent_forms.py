"""Sending a form at most once, even if its worker dies. A second copy might place an order twice."""

from dataclasses import replace

from crawler.errors import PageError
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper, Outcome
from crawler.frontier.redis.leases import Lease
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.reasons import Reason

_DETAIL = (
    "its worker was interrupted, and the site may have processed the form, so it was not sent again; "
    ".replace(retries=N) allows that"
)


class FormsSentOnce(FrontierWrapper):
    """This wraps all the features, so that no claim is put back after its form has been noted as sent.

    A rendered page has its forms noted by the browser, as it sends them.
    """

    def __init__(self, inner: Frontier, lease: Lease) -> None:
        super().__init__(inner)
        self._lease = lease

    def claim(self, task: PageTask) -> Claim | None:
        claim = self.inner.claim(task)
        if not claim or claim.queued.extras.get("retries"):
            return claim
        if claim.queued.may_have_sent_form:
            return replace(claim, error=PageError(Reason.FORM_UNCONFIRMED, _DETAIL))
        if _is_form(claim.queued) and not claim.error:
            try:
                self._lease.note_form_sent()
            except PageError:
                return None
        return claim

    def retry(self, claim: Claim, outcome: Outcome) -> float | None:
        if _is_form(claim.queued) or claim.queued.is_rendered:
            self._lease.forget_form_sent()
        return self.inner.retry(claim, outcome)


def _is_form(queued: QueuedRequest) -> bool:
    return bool(queued.extras.get("is_form"))

"""Running the pipeline for one request with the archive in place of the site."""

from dataclasses import dataclass, replace

from crawler.archive.recording import stored_response
from crawler.engine.pipeline import process
from crawler.errors import PageError
from crawler.frontier.protocol import Access, Claim, Outcome, Receipt
from crawler.model.capture import Capture
from crawler.model.download import Download, HttpRequest, Response, Skipped
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.options import Options
from crawler.reasons import Reason
from crawler.spiders.spider import Spider


def replay(claim: Claim, capture: Capture | None, spider: Spider, options: Options) -> Outcome:
    """The outcome of a claim that another process has made, and will commit."""
    if capture:
        claim = replace(claim, started_at=capture.fetched_at, sitemaps=capture.sitemaps)
    else:
        claim = replace(
            claim, error=Skipped(Reason.NOT_ARCHIVED, "the archived run did not make this request")
        )
    # Another try would get the same answer.
    options = replace(options, retries=0)
    outcome = process(
        claim.task, _OneClaim(claim), ArchiveDownloader(capture, options), spider, options
    ).outcome
    assert outcome
    return replace(outcome, record=replace(outcome.record, seconds=None))


@dataclass(frozen=True)
class ArchiveDownloader:
    """Answers with a capture: its response, or the reason why it has none."""

    capture: Capture | None
    options: Options

    def fetch(self, request: HttpRequest) -> Response:
        capture = self.capture
        assert capture and request.wants
        if capture.problem:
            state, reason, detail = capture.problem
            if reason == Reason.NO_HTTPS:
                raise PageError(Reason.CONNECTION, "the site did not answer over https")
            raise (Skipped if state == "skipped" else PageError)(reason, detail, status=capture.status)
        response = stored_response(capture, request.url, request.wants)
        if 200 <= response.status < 300:
            needs_body = request.wants(response.media_type)
        else:
            needs_body = response.status in self.options.parse_status
        if needs_body and not response.downloaded:
            detail = "the archived run did not download its body"
            raise Skipped(Reason.NOT_ARCHIVED, detail, status=response.status)
        return response


@dataclass(frozen=True)
class _OneClaim:
    """Stands in for the frontier of the other process: it hands over that one claim, and keeps nothing."""

    given: Claim

    def peek(self, task: PageTask) -> QueuedRequest:
        return self.given.queued

    def access(self, url: str) -> Access:
        return self.given.access

    def claim(self, task: PageTask) -> Claim:
        return self.given

    def end_fetch(self, claim: Claim, download: Download) -> Claim:
        return claim

    def retry(self, claim: Claim, outcome: Outcome) -> None:
        return None

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        return Receipt(committed=False)

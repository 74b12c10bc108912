"""Running the pipeline for one request with the archive in place of the site."""

from dataclasses import dataclass, replace

from crawler.engine.page_hooks import AssembledHooks
from crawler.engine.pipeline import process
from crawler.errors import PageError
from crawler.features.archive.recording import stored_response
from crawler.frontier.memory import MemoryFrontier
from crawler.frontier.protocol import Claim, FrontierWrapper, Outcome, Receipt
from crawler.model.capture import Capture
from crawler.model.download import Download, HttpRequest, Response, Skipped
from crawler.model.queued_request import PageTask
from crawler.model.session import SESSION_REASONS, SessionInfo
from crawler.options import DEFAULTS, Options
from crawler.reasons import Reason
from crawler.spiders.spider import Spider


def replay(
    claim: Claim, capture: Capture | None, spider: Spider, options: Options, features: AssembledHooks
) -> Outcome:
    """Run the pipeline in a child process. The parent has made the claim, and will commit the outcome."""
    if capture:
        claim = replace(claim, started_at=capture.fetched_at, sitemaps=capture.sitemaps)
    elif claim.refusal:
        claim = replace(claim, error=Skipped(claim.refusal))
    else:
        claim = replace(claim, error=_not_requested())
    # Another try would get the same answer.
    options = replace(options, retries=0)
    extras = {name: value for name, value in claim.queued.extras.items() if name != "retries"}
    claim = replace(claim, queued=replace(claim.queued, extras=extras))
    if claim.queued.chain_id:
        # If the spider finds that the session had ended here, the archived chain went back to its start.
        claim = replace(claim, session=SessionInfo("", renewed_after=SESSION_REASONS))
    frontier = _OneClaim(claim)
    process(
        claim.task,
        *features.around(claim.task, frontier, ArchiveDownloader(capture, options)),
        spider,
        options,
    )
    outcome = frontier.outcome
    return replace(outcome, record=replace(outcome.record, seconds=None))


@dataclass(frozen=True)
class ArchiveDownloader:
    """Answers with a capture: its response, or the reason why it has none."""

    capture: Capture | None
    options: Options

    def fetch(self, request: HttpRequest) -> Response:
        capture = self.capture
        assert capture
        if capture.problem:
            raise _error_of(capture)
        response = stored_response(capture, request.url, request.wants)
        if 200 <= response.status < 300:
            needs_body = not request.wants or request.wants(response.media_type)
        else:
            needs_body = response.status in self.options.parse_status
        if needs_body and not response.downloaded:
            raise _not_downloaded(response)
        return response


def archived_download(capture: Capture | None, url: str) -> Download:
    """What came of a request, for a spider that wants every body."""
    if not capture or capture.problem:
        return Download(error=_error_of(capture) if capture else _not_requested())
    response = stored_response(capture, url, None)
    is_missing = not response.downloaded and 200 <= response.status < 300
    return Download(error=_not_downloaded(response)) if is_missing else Download(response)


def _error_of(capture: Capture) -> PageError:
    assert capture.problem
    state, reason, detail = capture.problem
    if reason == Reason.NO_HTTPS:
        return PageError(Reason.CONNECTION, "the site did not answer over https")
    return (Skipped if state == "skipped" else PageError)(reason, detail, status=capture.status)


def _not_requested() -> Skipped:
    return Skipped(Reason.NOT_ARCHIVED, "the archived run did not make this request")


def _not_downloaded(response: Response) -> Skipped:
    return Skipped(Reason.NOT_ARCHIVED, "the archived run did not download its body", status=response.status)


class _OneClaim(FrontierWrapper):
    """An empty frontier that grants the parent process's claim, and keeps the outcome for the parent."""

    outcome: Outcome

    def __init__(self, claim: Claim) -> None:
        super().__init__(MemoryFrontier((), DEFAULTS))
        self._claim = claim

    def claim(self, task: PageTask) -> Claim:
        return self._claim

    def retry(self, claim: Claim, outcome: Outcome) -> None:
        self.outcome = outcome

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        self.outcome = outcome
        return Receipt(committed=True)

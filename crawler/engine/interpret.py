"""The pipeline's interpret step: decide what a download is, and run the spider on it."""

from collections.abc import Sequence
from dataclasses import replace

from crawler.engine import detours, redirects, retries, sitemap_requests
from crawler.engine.fetch import wants_body
from crawler.engine.logins import action_behind_redirect, may_log_in, without_action_links
from crawler.engine.meta_robots import apply_meta_robots
from crawler.engine.spider_hooks import page_of
from crawler.errors import PageError, SessionEnded
from crawler.frontier.protocol import Claim, Outcome
from crawler.http.failures import status_error
from crawler.model.download import Download, Response, Skipped
from crawler.model.file_links import ASSET_PARSER
from crawler.model.queued_request import QueuedRequest
from crawler.model.record import EndState, Record, can_be_retried
from crawler.options import Options
from crawler.parsing.file_names import file_name
from crawler.parsing.page import Page
from crawler.parsing.recognising.script_shells import MAX_SHELL_LINKS, SHELL_DETAIL, is_script_shell
from crawler.reasons import Reason
from crawler.spiders.required import missing_field
from crawler.spiders.spider import Spider, SpiderOutput


def interpret(claim: Claim, download: Download, spider: Spider, options: Options) -> Outcome:
    try:
        if download.error:
            outcome = _from_error(claim, download, download.error, spider, options)
        else:
            outcome = _from_response(claim, download, spider, options)
    except PageError as error:
        outcome = _from_error(claim, download, error, spider, options)
    if not claim.may_have_logged_in and may_log_in(claim.queued):
        outcome = replace(outcome, may_log_in=True)
    # A seed that redirects leaves its sitemaps to the page that it ends on.
    is_final_seed = claim.queued.role == "seed" and not outcome.record.location
    if options.sitemaps and is_final_seed and claim.sitemaps is not None:
        sitemaps = sitemap_requests.seed_sitemaps(claim.queued, claim.sitemaps)
        return replace(outcome, follow_ups=[*outcome.follow_ups, *sitemaps])
    return outcome


def _from_response(claim: Claim, download: Download, spider: Spider, options: Options) -> Outcome:
    queued, response = claim.queued, download.response
    assert response
    if not 200 <= response.status < 300 and (
        queued.is_sitemap or queued.is_file or response.status not in options.parse_status
    ):
        if response.status not in redirects.REDIRECT_STATUSES:
            raise status_error(response)
        return _redirected(claim, download, response, spider, options)
    if redirect := detours.refresh_as_redirect(queued, download, options):
        return _redirected(claim, download, redirect, spider, options)
    if claim.refusal:
        return outcome_of(
            claim, download, "done" if claim.refusal == Reason.DUPLICATE else "skipped", claim.refusal
        )
    if queued.extras.get("parser") == ASSET_PARSER:
        return outcome_of(claim, download, "done", Reason.ASSET)
    if queued.is_file:
        files = {file_name(response.body, response.media_type, response.url): response.body}
        return outcome_of(claim, download, "done", Reason.FILE, output=SpiderOutput(files=files))
    if sitemap := sitemap_requests.sitemap_in(queued, response, spider):
        pages = sitemap_requests.listed_pages(sitemap, spider)
        pages = without_action_links(pages, claim, download, None, spider, options)
        sitemaps = sitemap_requests.listed_sitemaps(queued, sitemap)
        if sitemap.damage:
            error = PageError(Reason.BAD_XML, f"{sitemap.damage}; its other entries were followed")
            failure = outcome_of(claim, download, "failed", error.reason, error.detail, error=error)
            return replace(failure, output=pages, follow_ups=sitemaps)
        return outcome_of(claim, download, "done", Reason.SITEMAP, output=pages, follow_ups=sitemaps)
    # A feature may have had a body downloaded that the spider does not want.
    if not response.downloaded or (
        response.status < 300 and not wants_body(claim, spider, options, response.media_type)
    ):
        return outcome_of(claim, download, "done")
    page = page_of(claim, response, options)
    output = spider.parse(queued.request, page)
    if spider.heeds_meta_robots:
        output = apply_meta_robots(output, claim, page, options)
    output = without_action_links(output, claim, download, page, spider, options)
    if options.require and (lack := missing_field(output.items, options.require, queued.request.parser)):
        return _with_links_of(output, _from_error(claim, download, lack, spider, options))
    reason, detail = _what_may_be_missing(queued, response, page, output)
    return outcome_of(claim, download, "done", reason, detail, output=output, page=page)


def _what_may_be_missing(
    queued: QueuedRequest, response: Response, page: Page, output: SpiderOutput
) -> tuple[str | None, str]:
    """The reason and the detail for a page that was parsed. An ordinary page has neither."""
    reason = output.withheld[0] if output.withheld else None
    if rendering := response.rendering:
        return (
            (Reason.CUT_SHORT, rendering.cut_short)
            if rendering.cut_short
            else (reason, rendering.failed_load or "")
        )
    is_shell = not queued.is_rendered and len(output.urls) <= MAX_SHELL_LINKS and is_script_shell(page)
    return reason, SHELL_DETAIL if is_shell else ""


def _with_links_of(output: SpiderOutput, failure: Outcome) -> Outcome:
    """A page that fails for one item still leads to its links, or it could end the whole crawl."""
    merged = replace(
        failure.output,
        requests=[*output.requests, *failure.output.requests],
        urls=output.urls,
        nofollow_urls=output.nofollow_urls,
        refused=output.refused,
        referrer_policy=output.referrer_policy,
        link_policies=output.link_policies,
    )
    return replace(failure, output=merged)


def _redirected(
    claim: Claim, download: Download, redirect: Response, spider: Spider, options: Options
) -> Outcome:
    hop = redirects.next_hop(claim.queued, redirect, options, set_cookie=bool(download.cookie_names))
    if action := action_behind_redirect(hop.url, claim, download, spider, options):
        output = SpiderOutput(refused=[(hop.url, action)])
        return outcome_of(claim, download, "done", Reason.REDIRECT, output=output, location=hop.url)
    return replace(
        outcome_of(claim, download, "done", Reason.REDIRECT, follow_ups=[hop], location=hop.url),
        has_moved_for_good=redirects.has_moved_for_good(hop, redirect),
        second_try=detours.second_try(claim.queued, redirect.status, hop),
    )


def _from_error(
    claim: Claim, download: Download, error: PageError, spider: Spider, options: Options
) -> Outcome:
    queued = claim.queued
    if error.reason == Reason.NO_HTTPS:
        seed, detail = redirects.over_http(queued), "tried over http instead"
        return outcome_of(
            claim, download, "skipped", error.reason, detail, follow_ups=[seed], location=seed.url
        )
    if isinstance(error, Skipped):
        return outcome_of(claim, download, "skipped", error.reason, error.detail, error=error)

    if isinstance(error, SessionEnded):
        if outcome := _with_new_session(claim, download, error, options):
            return outcome
        error = retries.given_up_session(claim, error)
    elif claim.refusal and download.response and not error.retryable:
        # The redirect ended on a page that the crawl does not want, so its being broken is no failure.
        return outcome_of(claim, download, "skipped", claim.refusal, str(error))

    detail = retries.failure_detail(queued.request, error)
    failure = outcome_of(claim, download, "failed", error.reason, detail, error=error)
    if retries.should_retry(queued, error, options):
        return replace(failure, should_retry=True)
    if queued.role == "guess" and sitemap_requests.shows_absence(error):
        return outcome_of(claim, download, "skipped", Reason.NO_SITEMAP, str(error), error=error)
    # A page that kills workers might do so from the spider's on_error too.
    if queued.is_sitemap or queued.is_file or error.reason == Reason.CRASHED:
        return failure
    try:
        return replace(failure, output=spider.on_error(queued.request, error, options))
    except PageError as second:
        detail = f"{detail or error.reason}; then on_error failed: {second.detail}"
        return replace(failure, record=replace(failure.record, detail=detail), on_error_failure=second)


def _with_new_session(
    claim: Claim, download: Download, error: SessionEnded, options: Options
) -> Outcome | None:
    """Have the page fetched again once its session is renewed. None if that cannot or must not be done."""
    queued, response = claim.queued, download.response
    if not (response and claim.session and error.reason in claim.session.renewed_after):
        return None
    if not queued.chain_id:
        failure = outcome_of(claim, download, "failed", error.reason, error.detail, error=error)
        return replace(failure, should_retry=True)
    # This hop may be the login page, so the wanted page is the one that the chain began with.
    if hop := redirects.hop_to_start(queued, response, options):
        detail = f"begun again after {error}"
        return outcome_of(
            claim, download, "done", Reason.REDIRECT, detail, follow_ups=[hop], location=hop.url, error=error
        )
    return None


def outcome_of(
    claim: Claim,
    download: Download,
    state: EndState,
    reason: str | None = None,
    detail: str = "",
    *,
    output: SpiderOutput | None = None,
    follow_ups: Sequence[QueuedRequest] = (),
    location: str | None = None,
    error: PageError | None = None,
    page: Page | None = None,
) -> Outcome:
    queued, request, response, session = claim.queued, claim.queued.request, download.response, claim.session
    record = Record(
        id=queued.id,
        url=queued.url,
        outcome=state,
        reason=reason,
        detail=detail or None,
        status=response.status if response else error.status if error else None,
        depth=queued.depth,
        referrer=queued.referrer,
        parent=queued.parent,
        method=request.method,
        parser=request.parser,
        # A request that ended without a fetch has not used an attempt.
        attempts=queued.attempts + (claim.error is None),
        fetched_at=claim.started_at,
        seconds=round(response.seconds, 4) if response else None,
        size=len(response.body) if response and response.downloaded else None,
        media_type=response.media_type if response else None,
        location=location,
        request=_afresh(queued).encode() if can_be_retried(state, reason) else None,
        session=(session.name or None) if session else None,
        proxy=(response.proxy if response else None) or (session.proxy if session else None),
        file=next(iter(output.files), None) if output else None,
    )
    moved_to = redirects.moved_scope(queued, redirects_again=reason == Reason.REDIRECT)
    return Outcome(queued, download, record, output or SpiderOutput(), follow_ups, moved_to, error, page=page)


def _afresh(queued: QueuedRequest) -> QueuedRequest:
    """The request as `crawlery retry` queues it, without what its tries so far have left on it."""
    return replace(queued, attempts=0, crashes=0, may_have_sent_form=False)

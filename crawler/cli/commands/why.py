from collections.abc import Iterator

from click import argument

from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_stdout
from crawler.model.record import Record
from crawler.model.urls import origin_of
from crawler.reasons import Reason
from crawler.runtime.cluster import Cluster
from crawler.service.queries import why as service
from crawler.wording import pluralize

_WHY_NOT_FOLLOWED: dict[str, str] = {
    Reason.OUT_OF_SCOPE: "out of scope; --allow-domain widens it",
    Reason.TOO_DEEP: "too deep for --max-depth",
    Reason.EXCLUDED: "it matches --exclude",
    Reason.NOT_INCLUDED: "it matches no --include",
    Reason.DECLINED: "the spider declined it, as by should_follow or allowed_domains",
    Reason.HOST_FULL: "its host had reached --max-pages-per-host",
    Reason.DOMAIN_FULL: "its domain had reached --max-pages-per-domain",
    Reason.QUEUE_FULL: "the queue had reached --max-queued",
    Reason.URL_TOO_LONG: "it is longer than --max-url-length",
    Reason.REPEATING_PATH: "it repeats itself, as in a crawler trap",
    Reason.LOGS_OUT: "it would end the crawl's login; --follow-action-links allows that",
    Reason.CHANGES_SITE: "with the crawl's login, it may change the site; --follow-action-links allows that",
}


@flags.crawl_name
@argument("url", metavar="URL")
@reader_flags
def why(cluster: Cluster, name: str, url: str) -> None:
    for explanation in service.why(cluster, name, url):
        print_stdout("\n".join(explanation_lines(explanation)))


def explanation_lines(explanation: service.Explanation) -> Iterator[str]:
    url, state, reason = explanation.url, explanation.state, explanation.reason
    if explanation.account:
        yield f"{url}: {state} ({reason}): {explanation.account}"
    elif explanation.record:
        yield f"{url}: {_describe_outcome(explanation.record)}"
    elif state == "never seen":
        yield f"{url}: never seen; no page crawled so far links to it"
        if reason:
            yield f"  a link to it would not be followed: {_WHY_NOT_FOLLOWED[reason]}"
    elif reason:
        yield f"{url}: {state} ({reason}): {_WHY_NOT_FOLLOWED.get(reason, reason)}"
    else:
        attempts = f" after {pluralize(explanation.attempts, 'attempt')}" if explanation.attempts else ""
        yield f"{url}: {state}{attempts}"
    if explanation.robots_rule:
        yield f'  robots.txt would forbid it by the rule "{explanation.robots_rule}"'
    if explanation.may_have_been_passed_over:
        yield "  --dedup bloom may also have passed over a link to it"
    if explanation.path is None:
        yield "  it is a seed"
    for record in explanation.path or ():
        how = "redirected from" if record.location else "found on"
        yield f"  {how} {record.url}" + (", a seed" if record.parent is None else "")


def _describe_outcome(record: Record) -> str:
    if record.reason == Reason.ROBOTS:
        return (
            f'skipped (robots): forbidden by the rule "{record.detail}" in {origin_of(record.url)}/robots.txt'
        )
    text = record.outcome + (f" ({record.reason})" if record.reason else "")
    text += f", status {record.status}" if record.status else ""
    text += f", leading to {record.location}" if record.location else ""
    text += f", after {record.attempts} attempts" if record.attempts > 1 else ""
    text += f", for {record.parser}()" if record.parser.isidentifier() and record.parser != "parse" else ""
    text += f", in session {record.session}" if record.session else ""
    text += f", through {record.proxy}" if record.proxy else ""
    text += f", saved as {record.file}" if record.file else ""
    return text + (f": {record.detail}".replace("\n", "\n      ") if record.detail else "")

"""What features add to a commit, and how the additions of several are merged."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from crawler.engine.interpret import outcome_of
from crawler.frontier.protocol import Claim, Outcome
from crawler.model.capture import Capture
from crawler.model.queued_request import PageTask
from crawler.model.request import Request
from crawler.reasons import Reason


@dataclass(frozen=True, slots=True)
class Additions:
    # The URLs of what the page loads or refers to, to be requested on whichever host they are.
    assets: Sequence[str] = ()
    # See `Commit.attachments` and `Commit.capture`.
    attachments: Mapping[str, str] = field(default_factory=dict)
    capture: Capture | None = None
    # By URL, the priorities of some of the page's links. Where features disagree, the lowest counts.
    priorities: Mapping[str, int] = field(default_factory=dict)
    # Another way for the request to end. Where features disagree, a failure wins.
    ending: Outcome | None = None
    # Nothing is committed, and the request goes back to its queue.
    puts_back: bool = False
    # The tasks of requests that the feature has queued itself, and what may queue more after the commit.
    released: Sequence[PageTask] = ()
    after_commit: Callable[[], Sequence[PageTask]] | None = None


def merged(outcome: Outcome, additions: Sequence[Additions]) -> Outcome:
    if endings := [added.ending for added in additions if added.ending]:
        outcome = min(endings, key=lambda one: (one.record.outcome != "failed", one.record.reason))
    output, capture, priorities = outcome.output, outcome.capture, dict[str, int]()
    for added in additions:
        capture = added.capture or capture
        priorities |= {url: min(one, priorities.get(url, one)) for url, one in added.priorities.items()}
        if added.assets or added.attachments:
            assets = list(dict.fromkeys([*output.assets, *added.assets]))
            output = replace(output, assets=assets, attachments={**output.attachments, **added.attachments})
    if priorities:
        ranked = [
            Request.restore(url, {"priority": priorities[url]}) for url in output.urls if url in priorities
        ]
        others = [url for url in output.urls if url not in priorities]
        output = replace(output, urls=others, requests=[*output.requests, *ranked])
    return replace(outcome, output=output, capture=capture)


def with_too_many_assets(claim: Claim, outcome: Outcome) -> Outcome:
    """The request fails, but keeps its items and still leads to the first of its assets."""
    detail = "it loads more files than --max-links allows, so only the first were requested"
    failure = outcome_of(claim, outcome.download, "failed", Reason.TOO_MANY_LINKS, detail)
    return replace(outcome, record=failure.record)

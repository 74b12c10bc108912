"""What features add to a commit does not depend on their order."""

from dataclasses import replace
from itertools import permutations

from crawler.engine.additions import Additions, merged
from crawler.frontier.protocol import Outcome
from crawler.model.download import Download
from crawler.model.queued_request import QueuedRequest
from crawler.model.record import Record
from crawler.spiders.spider import SpiderOutput

HOME, A, B = (f"https://shop.test/{path}" for path in ("", "a", "b"))


def test_no_features_addition_replaces_anothers():
    outcome = Outcome(QueuedRequest(HOME), Download(), Record(1, HOME, "done"), SpiderOutput(urls=[A, B]))
    skipped, failed = (
        replace(outcome, record=Record(1, HOME, state, "why")) for state in ("skipped", "failed")
    )
    additions = [
        Additions(["one.css", "both.css"], {"links": "1"}, priorities={A: -1}, ending=skipped),
        Additions(["both.css", "two.png"], {"words": "2"}, priorities={A: -5}),
        Additions(ending=failed),
    ]
    for order in permutations(additions):
        result = merged(outcome, order)
        assert sorted(result.output.assets) == ["both.css", "one.css", "two.png"]
        assert result.output.attachments == {"links": "1", "words": "2"}
        assert (result.output.urls, [(one.url, one.priority) for one in result.output.requests]) == (
            [B],
            [(A, -5)],
        )
        assert result.record.outcome == "failed"

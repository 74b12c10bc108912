"""Adding what a page or a style sheet loads to the requests that its commit queues."""

from dataclasses import replace

from crawler.engine.interpret import outcome_of
from crawler.frontier.protocol import Claim, Outcome
from crawler.parsing.found_references import References
from crawler.reasons import Reason


def with_assets(claim: Claim, outcome: Outcome, references: References, urls: list[str]) -> Outcome:
    """If there were too many references to read them all, the request fails, but still leads to `urls`."""
    outcome = replace(outcome, output=replace(outcome.output, assets=[*outcome.output.assets, *urls]))
    if not references.has_too_many:
        return outcome
    detail = "it loads more files than --max-links allows, so only the first were requested"
    failure = outcome_of(claim, outcome.download, "failed", Reason.TOO_MANY_LINKS, detail)
    return replace(outcome, record=failure.record)

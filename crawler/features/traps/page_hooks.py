"""How trap detection joins the pipeline: it may skip the built-in spider's requests, and warns of others'."""

from collections.abc import Iterator

from crawler.engine.page_hooks import PageHooks, RunParts
from crawler.features.traps.skipping import SkippingHooks
from crawler.features.traps.warning import WarningHooks
from crawler.features.traps.www_twins import WwwTwinHooks


def hooks_for(run: RunParts) -> Iterator[PageHooks]:
    if run.live and run.spider.follows_every_link:
        yield SkippingHooks(run.live)
        yield WwwTwinHooks(run.live)
    elif run.live:
        yield WarningHooks(run.live)

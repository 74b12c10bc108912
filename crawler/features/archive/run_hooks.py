"""Keeping what a reparse needs to know of an archived run."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from crawler.engine.run_hooks import RunHooks
from crawler.frontier.redis.runs import Run
from crawler.model.record import StoreError
from crawler.options import SECRET

if TYPE_CHECKING:
    from crawler.store.store import Store


class Hooks(RunHooks):
    def note_config(self, run: Run, store: Callable[[], "Store"], uses_default_start: bool | None) -> None:
        config = run.config
        if not config.options.archive:
            return
        from crawler.features.archive.storage import update_keys
        from crawler.store.run_setup import RunSetup, save_setup, setup_of

        given_options = {name: value for name, value in config.given_options.items() if name not in SECRET}
        with suppress(StoreError):
            if not (known := setup_of(store(), run.id)):
                update_keys(store(), run.name)
            elif uses_default_start is None or known.own_start is False:
                uses_default_start = known.own_start
            setup = RunSetup(
                given_options, config.spider.name, config.spider_path, uses_default_start, config.identity
            )
            if not known or known.to_json() != setup.to_json():
                save_setup(store(), run.id, setup)

"""Judging a run as it is finished."""

from collections.abc import Sequence

from crawler.engine.run_hooks import RunHooks
from crawler.model.health import Health, HealthWarning
from crawler.store.open_run import OpenRun


class Hooks(RunHooks):
    def judge(self, run: OpenRun, missed_checks: Sequence[str] | None) -> Health | None:
        from crawler.features.health import history

        return history.health_of(run, missed_checks)

    def doubts(self, run: OpenRun) -> Sequence[HealthWarning]:
        from crawler.features.health import history

        return history.doubts_about(run)

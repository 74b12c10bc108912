"""Judging a run as it is finished."""

from collections.abc import Sequence

from crawler.engine.run_hooks import RunHooks
from crawler.model.health import Health, HealthWarning
from crawler.store.open_run import OpenRun


class Hooks(RunHooks):
    def judge(self, run: OpenRun, missed_checks: Sequence[str]) -> Health | None:
        from crawler.features.health import history

        return history.health_of(run.store, run.id, run.status, missed_checks)

    def doubts(self, run: OpenRun) -> Sequence[HealthWarning]:
        from crawler.features.health import history

        return history.doubts_about(run.store, run.id, run.status)

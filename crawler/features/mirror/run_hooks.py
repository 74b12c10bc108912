"""The mirror as one of a run's outputs."""

import logging
from pathlib import Path

from crawler.engine.run_hooks import RunHooks, proves_removals
from crawler.export.exporter import explaining_os_errors
from crawler.model.record import Written
from crawler.store.open_run import OpenRun

log = logging.getLogger(__name__)


class Hooks(RunHooks):
    def check_output(self, kind: str, target: str) -> None:
        if kind == "mirror":
            from crawler.features.mirror import writing

            with explaining_os_errors(target, "--mirror"):
                writing.check_folder(Path(target).expanduser().resolve())

    def write_output(self, kind: str, target: str, run: OpenRun) -> Written | None:
        if kind != "mirror":
            return None
        from crawler.features.mirror import writing
        from crawler.store import snapshots
        from crawler.store.run_setup import setup_of

        may_remove = proves_removals(run)
        with explaining_os_errors(target, "--mirror"), snapshots.snapshot(run.store, run.id) as snapshot:
            mirrored = writing.write(
                Path(target).expanduser().resolve(), snapshot, run.identity, may_remove=may_remove
            )
        setup = setup_of(run.store, run.id)
        if not (mirrored.has_assets or (setup and setup.given_options.get("assets"))):
            log.warning("the run has no images, scripts or style sheets; crawl with --assets to keep them")
        return Written(target, mirrored.files, "file", mirrored.changed, mirrored.start)

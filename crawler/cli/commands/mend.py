import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crawler.cli.exit_codes import EXIT_FAILED
from crawler.cli.flags import CrawlName
from crawler.cli.output import print_stderr, print_stdout, print_warnings
from crawler.cli.spec_saving import save_spec
from crawler.cluster.settings import Settings
from crawler.cluster.stored import OpenRun, archive_setup, run_numbered, stored_run
from crawler.errors import CrawleryError, UsageError
from crawler.health.history import health_of
from crawler.learning.mending.evidence import Evidence, RunPages
from crawler.learning.mending.mend import mend_python, mend_spec, unreached
from crawler.learning.mending.repairs import Repair
from crawler.learning.spec_files import as_toml, edited
from crawler.options import Options, validate_options
from crawler.spiders.loading import load_spider
from crawler.spiders.spec.page_types import SpecSpider
from crawler.store import queries
from crawler.wording import pluralize

_MAX_SAMPLE = 100


def mend(
    settings: Settings,
    name: CrawlName,
    spec: Annotated[
        str | None, Argument(metavar="[SPEC]", help="Default: the run's spec, as it is now.")
    ] = None,
    write: Annotated[bool, Option("--write", help="Edit the spec, keeping its comments.")] = False,
    run: Annotated[
        int | None, Option(metavar="N", help="The run whose pages to read. Default: the latest.")
    ] = None,
    older: Annotated[
        int | None,
        Option("--from", metavar="N", help="The run with the right values. Default: the last healthy one."),
    ] = None,
) -> int:
    """It exits with 1 if a selector is broken and cannot be mended."""
    if spec and not spec.lower().endswith(".toml"):
        raise UsageError(f"{spec} is not a .toml spec; for a Python spider, give only the crawl's name")
    with stored_run(settings, name, run) as stored:
        setup = archive_setup(stored, name)
        if not setup.spider:
            raise CrawleryError(f'"{name}" has no spider of its own, so it has no selectors to mend')
        spec_file = spec or (setup.spider_file() if setup.spider.lower().endswith(".toml") else None)
        spider = load_spider(spec_file) if spec_file else None
        options = Options(
            **validate_options((spider.options if spider else {}) | setup.flags, "the run's options")
        )
        healthy = run_numbered(stored.store.runs(name), name, older or _last_healthy(stored, name))
        print_stderr(f"Comparing the pages of run {stored.number} with the values of run {healthy.number}")
        with (
            queries.snapshot(stored.store, healthy.id) as old,
            queries.snapshot(stored.store, stored.id) as new,
        ):
            evidence = Evidence(RunPages(old, options), RunPages(new, options))
            repairs = list(
                mend_spec(spider, evidence) if isinstance(spider, SpecSpider) else mend_python(evidence)
            )
    for repair in repairs:
        _print_repair(repair)
    for parser in unreached(evidence):
        print_warnings(
            f'the two runs have no page of "{parser}" in common, so it was not checked; '
            "once its links work, crawl again and mend again"
        )
    changes = [(repair.path, repair.new) for repair in repairs if repair.new]
    totals = f"Broken selectors: {len(repairs)}, of which {len(changes)} can be mended."
    print_stderr(totals if repairs else "No broken selector was found.")
    if changes and not spider:
        print_stderr("A Python spider is not edited, so put these selectors into it yourself.")
    elif changes and spider and spec_file and write:
        path = Path(spec_file)
        save_spec(path, edited(spider.source.text, changes))
        reparse = settings.command("reparse", name, *filter(None, [spec]))
        print_stderr(
            f"Edited {path.name}. `{reparse}` restores the items of the archived pages with no request."
        )
        if any(repair.new and repair.finds_links for repair in repairs):
            print_stderr("The pages behind the mended links were never fetched, so crawl again for those.")
    elif changes:
        print_stderr("Give --write to edit the spec.")
    return EXIT_FAILED if len(changes) < len(repairs) else 0


def _last_healthy(stored: OpenRun, name: str) -> int:
    health = health_of(stored.store, stored.id, stored.status)
    if not health:
        raise CrawleryError(
            f'run {stored.number} of "{name}" has not finished; name an earlier run with --from'
        )
    if not health.baseline:
        raise CrawleryError(
            f'"{name}" has no healthy run before run {stored.number}, so its right values are not known; '
            "`crawlery learn` finds selectors from examples"
        )
    return health.baseline.run


def _print_repair(repair: Repair) -> None:
    print_stdout(repair.name)
    if repair.old:
        print_stdout(f"  old: {as_toml(repair.old)}")
    if not repair.new:
        print_stdout(f"  declined: {repair.note}")
        return
    print_stdout(f"  new: {as_toml(repair.new)}")
    share = repair.confirmed / max(repair.checked, 1)
    print_stdout(f"  confirmed on {share:.0%} of {pluralize(repair.checked, 'page')}")
    if repair.note:
        print_stdout(f"  {repair.note}")
    for url, *values in repair.samples:
        old, new = (json.dumps(value, ensure_ascii=False)[:_MAX_SAMPLE] for value in values)
        print_stdout(f"    {url}: {new}" if old == new else f"    {url}: {new}, was {old}")

import json
from typing import Any

from click import argument, option

from crawler.cli import flags
from crawler.cli.commands.reparse import print_reparsed
from crawler.cli.exit_codes import EXIT_FAILED
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_stderr, print_stdout
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import Settings
from crawler.service.commands import mend as service
from crawler.wording import pluralize

_MAX_SAMPLE = 100


@flags.crawl_name
@argument("spec", required=False, metavar="[SPEC]")
@option("--write", is_flag=True, help="Edit the spec, keeping its comments.")
@option("--apply", is_flag=True, help="Edit the spec, reparse, and publish the new run if it is healthy.")
@option("--run", type=int, metavar="N", help="The run whose pages to read. Default: the latest.")
@option(
    "--from",
    "from_run",
    type=int,
    metavar="N",
    help="The run with the right values. Default: the last healthy one.",
)
@reader_flags
def mend(cluster: Cluster, name: str, spec: str | None, write: bool, **given: Any) -> int:
    """SPEC is by default the run's spec. It exits with 1 if a selector is broken and cannot be mended."""

    def print_result(result: service.Mended) -> None:
        _print_result(result, cluster.settings, name, spec, is_written=write or given["apply"])

    result = service.mend(cluster, name, spec, write=write, on_result=print_result, **given)
    return 0 if all(one.new for one in result.selectors) else EXIT_FAILED


def _print_result(
    result: service.Mended, settings: Settings, name: str, spec: str | None, *, is_written: bool
) -> None:
    broken, mended = result.selectors, [one for one in result.selectors if one.new]
    for selector in broken:
        _print_selector(selector)
    totals = f"Broken selectors: {len(broken)}, of which {len(mended)} can be mended."
    print_stderr(totals if broken else "No broken selector was found.")
    if mended and not result.is_spec:
        print_stderr("A Python spider is not edited, so put these selectors into it yourself.")
    elif mended and is_written:
        reparse = settings.command("reparse", name, *filter(None, [spec]))
        advice = f" `{reparse}` restores the items of the archived pages with no request."
        edited = result.spec.name if result.spec else "the crawl's spec"
        print_stderr(f"Edited {edited}.{'' if result.reparsed else advice}")
    elif mended:
        print_stderr("Give --write to edit the spec, or --apply to also reparse and publish.")
    if result.reparsed:
        print_reparsed(result.reparsed, settings)
    if result.is_spec and is_written and any(one.finds_links for one in mended):
        print_stderr("The pages behind the mended links were never fetched, so crawl again for those.")


def _print_selector(selector: service.BrokenSelector) -> None:
    print_stdout(selector.name)
    if selector.old:
        print_stdout(f"  old: {selector.old}")
    if not selector.new:
        print_stdout(f"  declined: {selector.note}")
        return
    print_stdout(f"  new: {selector.new}")
    share = selector.confirmed / max(selector.checked, 1)
    print_stdout(f"  confirmed on {share:.0%} of {pluralize(selector.checked, 'page')}")
    if selector.note:
        print_stdout(f"  {selector.note}")
    for url, *values in selector.samples:
        old, new = (json.dumps(value, ensure_ascii=False)[:_MAX_SAMPLE] for value in values)
        print_stdout(f"    {url}: {new}" if old == new else f"    {url}: {new}, was {old}")

from typing import Annotated

from typer import Argument

from crawler.cli.exit_codes import EXIT_THRESHOLD_MISSED
from crawler.cli.flags import StartArguments, parse_arg_flags
from crawler.cli.output import print_stdout
from crawler.cluster.plan import check_options
from crawler.spiders.loading import load_spider
from crawler.wording import one_line


def check(
    spider: Annotated[str, Argument(metavar="SPIDER", help="A .py spider, a .toml spec or scrapy:NAME.")],
    arg: StartArguments = None,
) -> int:
    """It makes no request, and exits with 3 if something is unsupported."""
    loaded = load_spider(spider, parse_arg_flags(arg))
    findings = sorted(loaded.findings(), key=lambda finding: finding.verdict)
    is_supported = all(finding.verdict != "unsupported" for finding in findings)
    if is_supported:
        check_options(loaded, {})
    print_stdout(f"{loaded.source.name} loads.")
    for verdict, subject, text in findings:
        print_stdout(f"{verdict:<11}  {one_line(f'{subject}: {text}')}")
    return 0 if is_supported else EXIT_THRESHOLD_MISSED

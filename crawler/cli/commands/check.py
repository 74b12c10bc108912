from click import argument

from crawler.cli import flags
from crawler.cli.exit_codes import EXIT_CHECK_FAILED
from crawler.cli.output import print_stdout
from crawler.service.queries import parse as service
from crawler.wording import one_line


@argument("spider", metavar="SPIDER")
@flags.start_arguments
def check(spider: str, arguments: dict[str, str]) -> int:
    """SPIDER is a .py spider, a .toml spec or scrapy:NAME. It makes no request, and exits with 3 if something
    is unsupported.
    """
    checked = service.check(spider, arguments)
    print_stdout(f"{checked.spider} loads.")
    for verdict, subject, text in checked.findings:
        print_stdout(f"{verdict:<11}  {one_line(f'{subject}: {text}')}")
    return 0 if checked.is_supported else EXIT_CHECK_FAILED

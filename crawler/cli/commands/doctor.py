import logging

from crawler.cli.exit_codes import EXIT_FAILED
from crawler.cli.flag_groups import settings_flags
from crawler.cli.output import print_stdout
from crawler.runtime.doctor import examine
from crawler.runtime.settings import Settings


@settings_flags
def doctor(settings: Settings) -> int:
    """It exits with 1 if any line is an error."""
    # Starting the browser may log a warning, which would come between the lines.
    logging.getLogger("crawler").setLevel(logging.ERROR)
    levels = set()
    for finding in examine(settings):
        print_stdout(f"{finding.level:<9}{finding.subject:<12}{finding.message}")
        levels.add(finding.level)
    return EXIT_FAILED if "error" in levels else 0

from crawler.errors import CheckFailed, CrawleryError, StillRunning, UsageError

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_CHECK_FAILED = 3
# As from the `timeout` command.
EXIT_TIMED_OUT = 124
EXIT_INTERRUPTED = 130


def exit_code_of(error: CrawleryError) -> int:
    codes = {UsageError: EXIT_USAGE, CheckFailed: EXIT_CHECK_FAILED, StillRunning: EXIT_TIMED_OUT}
    return next((code for kind, code in codes.items() if isinstance(error, kind)), EXIT_FAILED)

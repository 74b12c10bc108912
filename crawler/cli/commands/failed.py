import json

from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_stderr, print_stdout
from crawler.runtime.cluster import Cluster
from crawler.service.queries import results
from crawler.wording import one_line

_COLUMNS = ("url", "reason", "status", "referrer", "detail")


@flags.crawl_name
@flags.as_json
@flags.failure_reason
@flags.host
@flags.run_number
@reader_flags
def failed(
    cluster: Cluster, name: str, as_json: bool, reason: str | None, host: str | None, run: int | None
) -> None:
    """After --audit, it also lists missing anchors and malformed links, and --json gives all their pages."""
    failure = None
    for failure in results.failed(cluster, name, reason=reason, host=host, run=run):
        if as_json:
            print_stdout(json.dumps(failure.to_dict()))
        else:
            print_stdout("\t".join(one_line(str(getattr(failure, field) or "-")) for field in _COLUMNS))
    if failure is None:
        print_stderr("No such request has failed." if reason or host else "No request has failed.")

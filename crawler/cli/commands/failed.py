import json

from crawler.cli.flags import AsJson, CrawlName, FailureReason, Host, RunNumber
from crawler.cli.output import print_stderr, print_stdout
from crawler.cluster.settings import Settings
from crawler.cluster.stored import stored_run
from crawler.store import queries
from crawler.wording import one_line

_COLUMNS = ("url", "reason", "status", "referrer", "detail")
_JSON_FIELDS = (*_COLUMNS, "attempts", "session", "proxy")


def failed(
    settings: Settings,
    name: CrawlName,
    as_json: AsJson = False,
    reason: FailureReason = None,
    host: Host = None,
    run: RunNumber = None,
) -> None:
    record = None
    with stored_run(settings, name, run) as stored:
        for record in queries.failures(stored.store, stored.id, reason, host):
            if as_json:
                print_stdout(json.dumps({field: getattr(record, field) for field in _JSON_FIELDS}))
            else:
                print_stdout("\t".join(one_line(str(getattr(record, field) or "-")) for field in _COLUMNS))
    if record is None:
        print_stderr("No such request has failed." if reason or host else "No request has failed.")

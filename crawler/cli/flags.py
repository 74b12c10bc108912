"""The arguments and single flags that more than one command takes."""

from click import Context, IntRange, Parameter, argument, option

from crawler.errors import UsageError
from crawler.runtime.variables import WEBHOOK_SECRET_VARIABLE

PORTS = IntRange(0, 65535)


def to_arguments(_context: Context, _flag: Parameter, values: tuple[str, ...]) -> dict[str, str]:
    """Turn the values of `--arg NAME=VALUE` into keyword arguments."""
    for value in values:
        if "=" not in value.lstrip("="):
            raise UsageError(f'--arg is "{value}", but must look like NAME=VALUE')
    return dict(value.split("=", 1) for value in values)


# Starting a crawl.
targets = argument("target", nargs=-1, metavar="TARGET...")
seed_files = option("--seeds", multiple=True, metavar="FILE", help="A text or CSV file of URLs; - is stdin.")
start_arguments = option(
    "--arg",
    "arguments",
    multiple=True,
    callback=to_arguments,
    metavar="NAME=VALUE",
    help="An argument for the spider's start.",
)
new_crawl_name = option("--name", metavar="NAME", help="The crawl's name. Default: made from the targets.")
new_run = option("--new-run", is_flag=True, help="Start over. Earlier runs keep their results.")

# Choosing a crawl, or a part of it.
crawl_name = argument("name", metavar="NAME")
run_number = option("--run", type=int, metavar="N", help="An earlier run. Default: the latest.")
published_run_number = option("--run", type=int, metavar="N", help="Any run. Default: the published one.")
failure_reason = option("--reason", metavar="REASON", help="Only failures with this reason.")
host = option("--host", metavar="HOST", help="Only this host.")

# Writing results.
outputs = option(
    "--output",
    "-o",
    multiple=True,
    metavar="FILE",
    help="Replace this file with the items: .jsonl, .json, .csv (each may add .gz), .xlsx, .parquet, "
    ".sqlite, .warc.gz (with --archive), a folder/ for each page's content, or - for stdout. "
    "postgresql://...?table=NAME and sqlite:///PATH?table=NAME keep a table equal to the items, "
    "https://... is a webhook, and s3://BUCKET/KEY is a file in S3. "
    "With {type} in the name, each type of item gets a file. May be repeated.",
)
webhook_secret = option(
    "--webhook-secret",
    metavar="SECRET",
    help=f"What webhooks are signed with. Default: one in the state folder. (${WEBHOOK_SECRET_VARIABLE})",
)
mirror = option("--mirror", metavar="FOLDER", help="Write a copy of the site that works from disk.")
as_json = option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
key_fields = option(
    "--key",
    multiple=True,
    metavar="FIELD",
    help="Match items by this field. May be repeated. Default: the run's --item-key, or else the page.",
)

# Notices.
notify = option(
    "--notify",
    multiple=True,
    metavar="URL",
    help="Tell this Apprise URL when the crawl breaks, stalls or recovers. May be repeated.",
)
notify_on = option(
    "--notify-on",
    metavar="EVENT",
    help='With "changed", a digest of each run\'s changes is sent too. Default: broken',
)
ignored_fields = option(
    "--ignore",
    multiple=True,
    metavar="FIELD",
    help="In a digest and in `changes`, a difference in this field is no change. May be repeated.",
)

# Loading a single page.
page_source = argument("source", metavar="URL_OR_FILE")
optional_spider = argument("spider", required=False, metavar="[SPIDER]")
saved_page_url = option("--url", metavar="URL", help="Where a saved page came from, for its relative links.")

# Running a server.
address = option(
    "--address", default="127.0.0.1", metavar="IP", help="Where to listen; the default is this machine only."
)

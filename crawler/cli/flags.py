"""The arguments and single flags that more than one command takes."""

from typing import Annotated

from typer import Argument, Option

from crawler.errors import UsageError

# Starting a crawl.
Targets = Annotated[
    list[str] | None,
    Argument(
        metavar="TARGET...",
        help="URLs, and at most one .py spider, .toml spec or scrapy:NAME.",
        show_default=False,
    ),
]
SeedFiles = Annotated[
    list[str] | None, Option("--seeds", metavar="FILE", help="A text or CSV file of URLs; - is stdin.")
]
StartArguments = Annotated[
    list[str] | None, Option("--arg", metavar="NAME=VALUE", help="An argument for the spider's start.")
]
NewCrawlName = Annotated[
    str | None, Option("--name", metavar="NAME", help="The crawl's name. Default: made from the targets.")
]
NewRun = Annotated[bool, Option("--new-run", help="Start over. Earlier runs keep their results.")]

# Choosing a crawl, or a part of it.
CrawlName = Annotated[str, Argument(metavar="NAME", help="The crawl's name; `crawlery status` lists them.")]
RunNumber = Annotated[int | None, Option("--run", metavar="N", help="An earlier run. Default: the latest.")]
FailureReason = Annotated[str | None, Option(metavar="REASON", help="Only failures with this reason.")]
Host = Annotated[str | None, Option("--host", metavar="HOST", help="Only this host.")]

# Writing and checking results.
Outputs = Annotated[
    list[str] | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Replace this file with the items: .jsonl, .json, .csv (each may add .gz), .xlsx, .parquet, "
        ".sqlite, .warc.gz (with --archive), a folder/ for each page's content, or - for stdout. "
        "With {type} in the name, each type of item gets a file. May be repeated.",
    ),
]
Mirror = Annotated[
    str | None, Option("--mirror", metavar="FOLDER", help="Write a copy of the site that works from disk.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
MinItems = Annotated[int | None, Option(metavar="N", min=0, help="Exit with 3 if there are fewer items.")]
MaxFailed = Annotated[int | None, Option(metavar="N", min=0, help="Exit with 3 if more pages failed.")]
Strict = Annotated[
    bool,
    Option(
        "--strict",
        help="If the run looks broken or misses a check, exit with 3 and leave every -o file as it was.",
    ),
]
KeyFields = Annotated[
    list[str] | None,
    Option(
        "--key",
        metavar="FIELD",
        help="Match items by this field. May be repeated. Default: the run's --item-key, or else the page.",
    ),
]

# Loading a single page.
PageSource = Annotated[str, Argument(metavar="URL_OR_FILE", help="A URL, or a page saved in a file.")]
SavedPageUrl = Annotated[
    str | None, Option("--url", metavar="URL", help="Where a saved page came from, for its relative links.")
]

# Running a server.
Address = Annotated[
    str, Option("--address", metavar="IP", help="Where to listen; the default is this machine only.")
]
Port = Annotated[int, Option("--port", metavar="PORT", min=0, max=65535, help="0 picks a free one.")]


def parse_arg_flags(values: list[str] | None) -> dict[str, str]:
    """Turn the values of `--arg NAME=VALUE` into keyword arguments."""
    for value in values or ():
        if "=" not in value.lstrip("="):
            raise UsageError(f'--arg is "{value}", but must look like NAME=VALUE')
    return dict(value.split("=", 1) for value in values or ())

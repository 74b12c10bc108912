import code
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from crawler.cli.flags import PageSource, SavedPageUrl
from crawler.cli.output import print_warnings
from crawler.cli.page_loading import PageLoader
from crawler.cluster.plan import check_options
from crawler.model.request import Request
from crawler.spiders.loading import load_spider, site_spider


def shell(
    flags: dict[str, Any],
    source: PageSource,
    spider: Annotated[
        Path | None, Argument(metavar="[SPIDER]", help="Fetch with this spider's options and login.")
    ] = None,
    url: SavedPageUrl = None,
) -> None:
    loaded_spider = load_spider(spider) if spider else site_spider()
    options = check_options(loaded_spider, flags)
    loader = PageLoader(options, loaded_spider.hooks)
    if options.content:
        print_warnings("--content has no effect in the shell; try page.text(), page.markdown() or page.html")
    namespace = {
        "page": loader.load(source, url),
        # The target may be a URL, or anything that has one, such as a link or a request.
        "fetch": lambda target: loader.load(str(getattr(target, "url", target))),
        "Request": Request,
    }
    # Some builds of Python have no readline, and the shell then works without tab completion.
    with suppress(ImportError):
        import readline
        import rlcompleter

        readline.set_completer(rlcompleter.Completer(namespace).complete)
        readline.parse_and_bind("tab: complete")
    banner = 'Try page.text("h1") or page.links(). fetch(url) gives another page, and Ctrl-D leaves.'
    code.interact(banner, local=namespace, exitmsg="")

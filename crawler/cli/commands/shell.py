import code
from contextlib import suppress
from typing import Any

from crawler.cli.flags import PageSource, SavedPageUrl
from crawler.cli.output import print_warnings
from crawler.cli.page_loading import load_page
from crawler.cluster.plan import check_options
from crawler.model.request import Request
from crawler.spiders.loading import site_spider


def shell(flags: dict[str, Any], source: PageSource, url: SavedPageUrl = None) -> None:
    options = check_options(site_spider(), flags)
    if options.content:
        print_warnings("--content has no effect in the shell; try page.text(), page.markdown() or page.html")
    namespace = {
        "page": load_page(source, url, options),
        # The target may be a URL, or anything that has one, such as a link or a request.
        "fetch": lambda target: load_page(str(getattr(target, "url", target)), None, options),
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

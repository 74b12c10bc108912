import code
from contextlib import suppress
from typing import Any

from crawler.cli import flags
from crawler.cli.flag_groups import fetch_options
from crawler.cli.output import print_stderr
from crawler.model.request import Request
from crawler.service.definition import with_secrets
from crawler.service.single_page import PageLoader


@flags.page_source
@flags.optional_spider
@flags.saved_page_url
@fetch_options
def shell(options: dict[str, Any], source: str, spider: str | None, url: str | None) -> None:
    """With a SPIDER, pages are fetched with its options and its login."""
    loader = PageLoader(spider, with_secrets(options))
    if loader.options.content:
        print_stderr(
            "warning: --content has no effect in the shell; try page.text(), page.markdown() or page.html"
        )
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

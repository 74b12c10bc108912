"""A first crawl, of the sample site. The server serves that on loopback for as long as it runs."""

import threading

from crawler.demo.server import demo_site
from crawler.errors import Conflict
from crawler.service.callers import starting
from crawler.service.callers.backend import Backend
from crawler.service.callers.defining import server_definition
from crawler.service.callers.keys import Caller
from crawler.service.callers.starting import NewDefinition
from crawler.service.saved_definition import SavedDefinition, Seeding, find_saved
from crawler.spiders.loading import spec_spider

NAME = "sample-shop"
_SPEC = """\
[pages.list]
follow = [{css = ".product a", to = "product"}, "a.next"]

[pages.product.fields]
name = "h1"
price = {css = ".price", type = "number"}
sku = {json_ld = "Product.sku"}
added = "time"
"""


def is_sample(saved: SavedDefinition | None) -> bool:
    """It is the only definition of the server's that is trusted to start at a private address."""
    return bool(saved and saved.is_from_server and not saved.options.get("untrusted"))


class SampleCrawl:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._lock = backend, threading.Lock()
        self._origin: str | None = None

    def is_offered_to(self, caller: Caller) -> bool:
        # A worker on another machine would not find the site.
        return caller.is_operator and self._backend.cluster.settings.is_one_machine

    def start(self, caller: Caller) -> None:
        """The site gets another port with each start of the server, so each run defines the crawl anew."""
        caller.require_operator("crawl the sample site")
        backend = self._backend
        if (earlier := find_saved(backend.cluster, NAME)[0]) and not is_sample(earlier):
            raise Conflict(f'another crawl has the name "{NAME}"')
        with self._lock:
            self._origin = self._origin or backend.enter_context(demo_site())
        source = spec_spider("the spec", _SPEC).source
        saved = server_definition(
            source, Seeding([f"{self._origin}/shop"], [], {}), {"archive": True, "item_key": ("sku",)}
        )
        starting.start(backend, caller, NAME, None, lambda _: NewDefinition(saved))

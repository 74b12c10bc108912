"""A whole crawl of real servers in the test's own process, with no Redis and no robots.txt."""

from contextlib import closing
from types import ModuleType

from crawler.engine.page_hooks import RunParts, assemble
from crawler.engine.pipeline import process_all
from crawler.frontier.memory import MemoryFrontier
from crawler.http.downloader import HttpDownloader
from crawler.model.request import Request
from crawler.options import Options
from crawler.spiders.loading import site_spider
from crawler.spiders.python import PythonSpider
from crawler.spiders.spider import SpiderSource
from tests.support.server import ca_pem


def crawl(*seeds, spider="", cookies=(), **options):
    """The final outcome of each request. `spider` is the source of a Python spider."""
    chosen, loaded = Options(**{"allow_private": True, **options}), site_spider()
    if spider:
        module = ModuleType("spider")
        module.__file__ = "spider.py"
        exec(spider, vars(module))
        loaded = PythonSpider(SpiderSource("python", "spider"), module)
    requests = [Request(seed) if isinstance(seed, str) else seed for seed in seeds]
    with closing(HttpDownloader(chosen, ca_pem())) as http:
        memory = MemoryFrontier(requests, chosen, cookies)
        features = assemble(RunParts(loaded, chosen, memory.in_scope, cookies=cookies))
        return list(process_all(memory.tasks(), memory, http, loaded, chosen, features))


def sent(server, target, header):
    """What each request for a target had in a header."""
    return [hit.headers.get(header) for hit in server.hits_of(target)]

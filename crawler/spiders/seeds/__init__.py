"""Seeds: the URLs that a crawl starts from, typed by the user or listed in a file."""

from crawler.spiders.seeds.lists import MAX_PROBLEMS, read_seeds
from crawler.spiders.seeds.typed_urls import Seed, typed_seed

__all__ = ["MAX_PROBLEMS", "Seed", "read_seeds", "typed_seed"]

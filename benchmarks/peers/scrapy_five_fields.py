"""The spider of five_fields.py in Scrapy, with the settings of the tuned one.

usage: scrapy_five_fields.py URL OUTPUT CONNECTIONS
"""

import sys

from same_scrapy_spider import Site
from scrapy_settings import crawl

start, output, connections = sys.argv[1:]


class TunedSite(Site):
    url = start
    # The tuned settings take the place of these.
    custom_settings = None


crawl(TunedSite, output, int(connections))

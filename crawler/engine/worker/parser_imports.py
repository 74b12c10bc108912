"""The modules that a page imports on first use. A worker imports them as it starts.

Otherwise a parser would fail if its worker could open no more files.
"""

from crawler.parsing.content import choosing
from crawler.parsing.values import booleans, dates, element_texts, prices

__all__ = ["booleans", "choosing", "dates", "element_texts", "prices"]

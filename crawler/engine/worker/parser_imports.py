"""The readers behind a page's commonest methods, which a command imports only when they are first used.

A worker imports them as it starts, so that an ordinary parser works even when no more files can be opened.
"""

from crawler.parsing.content import choosing
from crawler.parsing.values import booleans, dates, element_texts, prices

__all__ = ["booleans", "choosing", "dates", "element_texts", "prices"]

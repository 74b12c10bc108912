"""A parsed page, with quick answers about the elements that few pages have outside their head."""

import re

from selectolax.lexbor import LexborHTMLParser

# One search of the source takes no longer than one walk of the tree, and mostly spares several.
_RARE_TAG = re.compile(rb"<(?=[abfim])(base|area|i?frame|meta)", re.IGNORECASE)


class Tree(LexborHTMLParser):
    # Not cached_property: in Python 3.11 it holds one lock for all instances.
    _rare_tags: list[bytes] | None = None
    _metas: list[dict[str, str | None]] | None = None

    def may_have(self, *names: bytes) -> bool:
        """False if the source has none of these tags, each of which is base, area, iframe or frame."""
        return any(name in self._written() for name in names)

    def metas(self) -> list[dict[str, str | None]]:
        """The attributes of each meta element, in the order of the document."""
        if self._metas is None:
            nodes = self.head.css("meta") if self.head else []
            if len(nodes) < self._written().count(b"meta"):
                nodes = self.tags("meta")
            self._metas = [node.attributes for node in nodes]
        return self._metas

    def _written(self) -> list[bytes]:
        if self._rare_tags is None:
            self._rare_tags = [name.lower() for name in _RARE_TAG.findall(self.raw_html)]
        return self._rare_tags

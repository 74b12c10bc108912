"""A parsed page, which can say cheaply whether it has certain rare tags, and lists its meta tags."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

# One search of the source for all of these costs about as much as one CSS query, and saves several.
_RARE_TAG = re.compile(
    rb"<(?=[abefilmot][abefimr])(base|area|i?frame|meta|link|object|embed|template)", re.IGNORECASE
)


class Tree(LexborHTMLParser):
    # These are cached by hand, because in Python 3.11 cached_property holds one lock for all instances.
    _rare_tags: list[bytes] | None = None
    _metas: list[dict[str, str | None]] | None = None
    # This is set by form_owners.py when a form is first submitted.
    form_positions: list[int | None] | None = None

    def may_have(self, *names: bytes) -> bool:
        """False if the source has none of these tags. Only those in `_RARE_TAG` may be asked for."""
        return not frozenset(names).isdisjoint(self._rare_tags_in_source())

    def metas(self) -> list[dict[str, str | None]]:
        """The attributes of each meta element, in the order of the document."""
        if self._metas is None:
            self._metas = [node.attributes for node in self.head_tags("meta")]
        return self._metas

    def head_tags(self, name: str) -> list[LexborNode]:
        """Every meta or link element. The whole tree is searched only if some are outside the head."""
        nodes = self.in_head(name)
        return self.tags(name) if len(nodes) < self._rare_tags_in_source().count(name.encode()) else nodes

    def in_head(self, name: str) -> list[LexborNode]:
        """The head's children with this tag. This is quicker than a CSS query, which must be compiled."""
        return [node for node in self.head.iter() if node.tag == name] if self.head else []

    def _rare_tags_in_source(self) -> list[bytes]:
        if self._rare_tags is None:
            self._rare_tags = [name.lower() for name in _RARE_TAG.findall(self.raw_html)]
        return self._rare_tags

"""Changing the links in a page or a style sheet, so that they lead to the mirror's own files."""

import posixpath
from base64 import b64encode
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from crawler.errors import PageError
from crawler.features.mirror.saved_responses import SavedResponses
from crawler.model.decoding import decode_xml
from crawler.model.download import Response
from crawler.model.routes import route_in
from crawler.model.urls import resolve
from crawler.parsing.links.references import Kind, css_text, find_shown, visit_css, visit_html
from crawler.parsing.page import Page

if TYPE_CHECKING:
    from crawler.features.mirror.sprites import Sprite

# The file is now UTF-8, and the site's policy would forbid files from disk.
_OUTDATED = 'meta[charset], meta[http-equiv="content-type" i], meta[http-equiv="content-security-policy" i]'
# A mask is copied to each place that uses it, so this limits what the copies add to one file.
_MAX_EMBEDDED_BYTES = 8_000_000
# Most sites have one or two sprites, which all their pages use.
_CACHED_SPRITES = 8


class Rewriter:
    def __init__(self, saved: SavedResponses) -> None:
        self._saved = saved
        self._sprite_at = lru_cache(_CACHED_SPRITES)(self._read_sprite)

    def rewritten(self, response: Response, own_file: str) -> bytes:
        """The body as the mirror keeps it. Pages and style sheets become UTF-8, with a byte order mark."""
        links, page = _Links(self._saved, own_file), Page(response)
        if response.media_type == "text/css":
            css = visit_css(css_text(response), partial(links.new_href, partial(resolve, base=response.url)))
            return css.encode() if css.isascii() else BOM_UTF8 + css.encode(errors="replace")
        try:
            html = self._rewritten_page(page, links) if page.is_html else None
        except PageError:
            html = None
        return response.body if html is None else BOM_UTF8 + html.encode(errors="replace")

    def _rewritten_page(self, page: Page, links: "_Links") -> str:
        tree = page.tree
        # The page finds its base once, so that is done before anything changes.
        page.resolve("")
        icons = self._take_icons(page, links)
        visit_html(tree, partial(links.new_href, page.resolve))
        for node in tree.css(_OUTDATED):
            node.decompose()
        # A base may also name the frame that links open in, which still applies.
        for node in tree.css("base[href]"):
            del node.attrs["href"]
        # A style sheet's hash changes with its links, and a file from disk cannot pass a check of its origin.
        for node in find_shown(tree, "[integrity], [crossorigin]"):
            if not (node.attrs.get("src") or node.attrs.get("href") or "").startswith(("http:", "https:")):
                for name in {"integrity", "crossorigin"} & node.attributes.keys():
                    del node.attrs[name]
        before, body_end, after = (tree.html or "").rpartition("</body>")
        return before + icons + body_end + after if body_end else after

    def _take_icons(self, page: Page, links: "_Links") -> str:
        """Point each <use> of a sprite at an id in the page, and return the markup that has those ids."""
        ids: dict[str, list[str]] = defaultdict(list)
        for use in page.tree.css("use"):
            name = "href" if "href" in use.attributes else "xlink:href"
            address, _, fragment = (use.attributes.get(name) or "").strip().partition("#")
            url, id = address and page.resolve(address), unquote(fragment)
            if url and (sprite := self._sprite_at(url)) and sprite.has(id):
                ids[sprite.url].append(id)
                for written in {"href", "xlink:href"} & use.attributes.keys():
                    use.attrs[written] = f"#{sprite.id_in_page(id)}"
        return "".join(
            sprite.markup(ids[url], partial(links.new_href, partial(resolve, base=url)))
            for url in ids
            if (sprite := self._sprite_at(url))
        )

    def _read_sprite(self, url: str) -> "Sprite | None":
        # Imported here to save the start-up time of lxml.
        from crawler.features.mirror.sprites import Sprite

        if not (response := self._saved.response(url)):
            return None
        try:
            return Sprite(response.url, decode_xml(response.body, response.headers.get("Content-Type"))[0])
        except PageError:
            return None


class _Links:
    """What stands for each link in one file of the mirror."""

    def __init__(self, saved: SavedResponses, own_file: str) -> None:
        self._saved, self._own_file = saved, own_file
        self._data_urls: dict[str, str] = {}
        self._embedded_bytes = 0

    def new_href(self, resolve_href: Callable[[str], str | None], href: str, kind: Kind) -> str:
        if href.startswith("data:") or not (url := resolve_href(href)):
            return href
        _, mark, fragment = href.strip().partition("#")
        # A rendered view has a file of its own.
        if (route := route_in(href)) and (file := self._saved.file(url + route)):
            mark = fragment = ""
        else:
            file = self._saved.file(url)
        if not file:
            return url + mark + fragment
        if file == self._own_file and mark:
            return mark + fragment
        if kind == "mask" and (data_url := self._data_url(url)):
            return data_url + mark + fragment
        return quote(posixpath.relpath(f"/{file}", f"/{posixpath.dirname(self._own_file)}")) + mark + fragment

    def _data_url(self, url: str) -> str:
        """An image as a data: URL, or "" if it is no image or this file has no room for more."""
        if self._embedded_bytes > _MAX_EMBEDDED_BYTES:
            return ""
        if url not in self._data_urls:
            self._data_urls[url] = ""
            if (image := self._saved.response(url)) and image.media_type.startswith("image/"):
                self._data_urls[url] = f"data:{image.media_type};base64,{b64encode(image.body).decode()}"
        self._embedded_bytes += len(self._data_urls[url])
        return self._data_urls[url]

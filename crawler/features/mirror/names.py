"""The name of each URL's file. Names are valid on Linux, macOS and Windows, and never differ only in case."""

import mimetypes
import re
import unicodedata
from collections.abc import Mapping
from hashlib import blake2b
from urllib.parse import unquote

from crawler.http.media import is_html
from crawler.model.urls import origin_of, path_of

_MAX_NAME_BYTES = 80
# With a name and the mirror's own folder, this keeps most paths within Windows's 260 characters.
_MAX_FOLDER_LENGTH = 120
_UNSAFE = re.compile(r"[^\w.,+=@()-]|^[.-]|\.$")
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|(?:com|lpt)[\d¹²³])(?=\.|$)", re.IGNORECASE)
# A browser that opens a file goes by its extension. For other types, any name will do.
_EXTENSIONS = {
    "text/css": (".css",),
    "text/javascript": (".js", ".mjs"),
    "application/javascript": (".js", ".mjs"),
    "image/svg+xml": (".svg",),
    "application/pdf": (".pdf",),
}


def file_names(media_types: Mapping[str, str]) -> dict[str, str]:
    """A relative path for each URL. The same URLs always get the same paths."""
    urls = sorted(media_types, key=lambda url: (len(url), url))
    # Folders are named first, so that a file gives way to a folder and not a whole tree to a file.
    taken: set[str] = set()
    folders: dict[tuple[str, ...], str] = {}
    parents = {url: _folder(_segments(url)[:-1], folders, taken) for url in urls}
    names = {}
    for url in urls:
        stem, extension = _stem_and_extension(url, media_types[url])
        # The query and the route go into the name as a hash, since they can be long and hold anything.
        rest = url[len(origin_of(url)) :].removeprefix(path_of(url).partition("?")[0])
        stem += f"-{_short_hash(rest)}" if rest else ""
        names[url] = _take(f"{parents[url]}/{stem}", extension, url, taken)
    return names


def _segments(url: str) -> tuple[str, ...]:
    return origin_of(url).partition("//")[2], *path_of(url).partition("?")[0].split("/")[1:]


def _folder(segments: tuple[str, ...], folders: dict[tuple[str, ...], str], taken: set[str]) -> str:
    parent = ""
    for depth in range(1, len(segments) + 1):
        if len(parent) > _MAX_FOLDER_LENGTH:
            break
        if (start := segments[:depth]) not in folders:
            name = _safe(unquote(start[-1])) or "_"
            folders[start] = _take(f"{parent}/{name}" if parent else name, "", "/".join(start), taken)
        parent = folders[start]
    return parent


def _stem_and_extension(url: str, media_type: str) -> tuple[str, str]:
    name = unquote(_segments(url)[-1]) or "index"
    written = re.search(r"(?<=.)\.[A-Za-z0-9]{1,8}$", name)
    extension = written[0] if written else ""
    needed = (".html", ".htm") if is_html(media_type) else _EXTENSIONS.get(media_type)
    if needed and extension.lower() not in needed:
        return _safe(name), needed[0]
    if not needed and extension.lower() in ("", ".html", ".htm", ".php", ".asp", ".aspx", ".jsp"):
        return _safe(name), mimetypes.guess_extension(media_type) or ".bin"
    return _safe(name.removesuffix(extension)), extension


def _safe(name: str) -> str:
    name = unicodedata.normalize("NFC", name).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    name = _UNSAFE.sub("_", name)
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name


def _take(stem: str, extension: str, owner: str, taken: set[str]) -> str:
    """The path, with a hash of its owner added if some file system would confuse it with an earlier one."""
    while (folded := unicodedata.normalize("NFKC", (stem + extension).upper().casefold())) in taken:
        stem += f"-{_short_hash(owner)}"
    taken.add(folded)
    return stem + extension


def _short_hash(text: str) -> str:
    return blake2b(text.encode(), digest_size=4).hexdigest()

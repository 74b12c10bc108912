"""The address of an image, which a page may keep in another attribute until the image comes into view."""

import re

from selectolax.lexbor import LexborNode

_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original", "data-lazy", "data-orig-src")
_LAZY_SETS = ("data-srcset", "data-lazy-srcset")
LAZY_IMAGES = f"img:is({', '.join(f'[{name}]' for name in (*_LAZY_SOURCES, *_LAZY_SETS, 'srcset'))})"
# Some scripts use these attributes as switches.
_ADDRESS = re.compile(r"(?!data:)\S*[./]\S.*")


def source_of(image: LexborNode) -> str | None:
    attributes = image.attributes
    for name in (*_LAZY_SOURCES, *_LAZY_SETS, "src", "srcset"):
        value = (attributes.get(name) or "").strip()
        if value and name.endswith("srcset"):
            value = value.split()[0].rstrip(",")
        if _ADDRESS.fullmatch(value) or (name == "src" and value and not value.startswith("data:")):
            return value
    return None

"""Giving a lazily loaded image the address of its picture."""

from selectolax.lexbor import LexborNode

from crawler.parsing.html.image_sources import LAZY_IMAGES, source_of


def use_real_sources(region: LexborNode) -> None:
    for image in region.css(LAZY_IMAGES):
        if source := source_of(image):
            image.attrs["src"] = source

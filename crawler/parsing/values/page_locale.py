"""What a page's numbers and dates depend on: its language, its country and when it was fetched."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from crawler.model.urls import host_of
from crawler.parsing.content import metadata
from crawler.parsing.tree import Tree

if TYPE_CHECKING:
    from babel import Locale

# This gives the language and the country, and skips a script, as in "zh-hant-tw".
_LANGUAGE_TAG = re.compile(r"\s*([a-z]{2,3})\b(?:-[a-z]{4})?(?:-([a-z]{2})\b)?")
# Sites all over the world use these countries' domains.
_GENERIC_DOMAINS = frozenset(
    {"ai", "cc", "co", "eu", "fm", "gg", "io", "ly", "me", "nu", "sh", "so", "to", "tv", "ws"}
)


class UnclearValue(ValueError):
    """A text could be read in two ways, or is no value of the type that was asked for."""


@dataclass(frozen=True)
class PageLocale:
    # In lower case, as "de". None if the page does not say.
    language: str | None = None
    # In upper case, as "AT": the one in its language tag, and that of its domain.
    tagged_country: str | None = None
    domain_country: str | None = None
    # The code of the currency that its OpenGraph tags or its microdata name.
    currency: str | None = None
    fetched_at: float = 0

    @property
    def conventions(self) -> "Locale | None":
        return (
            _conventions(self.language, self.domain_country, self.tagged_country) if self.language else None
        )


def locale_of(tree: Tree, url: str, language_header: str | None, fetched_at: float) -> PageLocale:
    named = {
        (meta.get("http-equiv") or meta.get("property") or meta.get("itemprop") or "").lower(): meta.get(
            "content"
        )
        for meta in tree.metas()
    }
    tags = (metadata.language(tree), named.get("content-language"), named.get("og:locale"), language_header)
    matches = (_LANGUAGE_TAG.match(tag.lower().replace("_", "-")) for tag in tags if tag)
    parts = next(filter(None, matches), None)
    domain = host_of(url).rpartition(".")[2]
    has_country = len(domain) == 2 and domain.isalpha() and domain not in _GENERIC_DOMAINS
    currency = (
        named.get("pricecurrency") or named.get("product:price:currency") or named.get("og:price:currency")
    )
    return PageLocale(
        language=parts and parts[1],
        tagged_country=parts[2].upper() if parts and parts[2] else None,
        domain_country={"uk": "GB"}.get(domain, domain.upper()) if has_country else None,
        currency=currency.strip().upper() if currency else None,
        fetched_at=fetched_at,
    )


@lru_cache(200)
def _conventions(language: str, domain_country: str | None, tagged_country: str | None) -> "Locale | None":
    # This is slow to import, and most spiders never need it.
    from babel import Locale, UnknownLocaleError

    # Much software tags every page as American, so then the domain says more.
    countries = (
        [domain_country, tagged_country] if tagged_country == "US" else [tagged_country, domain_country]
    )
    for country in (*filter(None, countries), None):
        with suppress(UnknownLocaleError, ValueError):
            return Locale(language, country)
    return None

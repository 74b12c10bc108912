"""Finding a product's codes among the texts of its page, by their labels."""

import re
from collections.abc import Iterator

from crawler.parsing.html import nodes
from crawler.parsing.subjects.product.layout import Layout
from crawler.parsing.values.element_texts import names_of

_NUMBER = r"(?:no\b\.?|nr\b\.?|num(?:ber)?\b|#|№|code\b|id\b|ref\b)"
# The surest come first.
_SKU_LABELS = (
    r"sku(?: ?(?:code|number|no\b|id\b))?|артикул|货号|商品编号|品番|商品番号",
    rf"(?:item|product|article|art\.?|catalog(?:ue)?|cat\.?|stock|style|order|our)[ -]?{_NUMBER}"
    r"|(?:artikel|art\.?|bestell|best\.|produkt|vare|tuote)[ -]{0,2}(?:nummer|numero|nr\b|code)"
    r"|r[ée]f(?:[ée]rence|er[êe]ncia|\b)(?: (?:produit|article))?|riferimento|code (?:produit|article)"
    r"|c[óo]d(?:igo|ice|\b)\.?(?: d[eo]l?)?(?: (?:produ\w+|prodotto|art\w+))?"
    r"|(?:kod|nr) (?:produktu|towaru)|indeks|id (?:do )?produ\w+"
    r"|код(?: товара)?|mã (?:sản phẩm|sp|hàng)|(?:ürün|stok) kodu|code(?= ?:)|item(?= ?:)",
    rf"(?:part|model)[ -]?{_NUMBER}|model(?= ?:)",
)
_GTIN_LABEL = r"gtin(?:-?\d\d?\b)?|ean(?:[- ]?13\b|[- ]code)?|upc|isbn(?:[- ]?13\b)?|barcode"
_CODE = re.compile(r"\w[\w./+-]{1,39}(?: (?:[\dA-Z][\dA-Z./-]*)(?![\w:]))*")
_SKU_NAMES = re.compile(
    r"(?<![a-z])sku(?![a-z])|(product|item|article)[-_]?(code|number|no\b|id\b|sku|reference)"
)
_SKU_IN_SCRIPT = re.compile(r"""["'](?:product_?)?sku["']: ?["']([\w ./-]{2,40})["']""", re.IGNORECASE)
_LONGEST_LINE = 150


def _labelled(label: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?:^|[|,(•#] ?| {{2}}|(?<= )(?=.*[:#]))(?:{label})(?:[\s.:#：]+|$|(?<=[#№]))", re.IGNORECASE
    )


_SKU_PATTERNS, _GTIN_PATTERN = list(map(_labelled, _SKU_LABELS)), _labelled(_GTIN_LABEL)
_OF_ANOTHER = re.compile(
    r"(mfr|mfg|manufacturer|hersteller|vendor|supplier|promo|coupon|discount|zip|postal|use|with)"
    r"\W{0,3}(s )?$",
    re.IGNORECASE,
)


def shown_sku(layout: Layout) -> str | None:
    for pattern in _SKU_PATTERNS[:2]:
        if code := next(_after_label(layout, pattern), None):
            return code
    for node, text in layout.texts:
        is_named = len(text) < 40 and node.parent and _SKU_NAMES.search(names_of(node.parent))
        if is_named and _is_code(code := text.lstrip("#")) and not layout.is_foreign(node):
            return code
    return _sku_in_scripts(layout) or next(_after_label(layout, _SKU_PATTERNS[2]), None)


def _sku_in_scripts(layout: Layout) -> str | None:
    """The scripts' data counts if it has one code, or only codes that begin alike, as variants do."""
    scripts = layout.body.parser.css('script:not([type="application/ld+json"])')
    found = list(dict.fromkeys(code for script in scripts for code in _SKU_IN_SCRIPT.findall(script.text())))
    has_variants = len(found) > 1 and any('"variants"' in script.text() for script in scripts)
    is_one_product = len(found) == 1 or (
        has_variants and all(code.startswith(found[0][: len(found[0]) // 2]) for code in found)
    )
    return found[0] if is_one_product and _is_code(found[0]) else None


def shown_gtin(layout: Layout) -> str | None:
    return next(filter(None, map(valid_gtin, _after_label(layout, _GTIN_PATTERN))), None)


def valid_gtin(text: str) -> str | None:
    digits = re.sub("[ -]", "", text)
    if not (digits.isdecimal() and len(digits) in (8, 12, 13, 14)):
        return None
    checksum = sum(int(digit) * (3 if index % 2 else 1) for index, digit in enumerate(reversed(digits)))
    return digits if checksum % 10 == 0 and int(digits) else None


def without_label(text: str) -> str:
    """Structured data often takes in the label too."""
    found = next(filter(None, (pattern.match(text) for pattern in _SKU_PATTERNS)), None)
    return text[found.end() :] if found and re.search("[:# ]", found[0]) else text


def _after_label(layout: Layout, label: re.Pattern[str]) -> Iterator[str]:
    for index, (node, text) in enumerate(layout.texts):
        found = label.search(text) if len(text) <= _LONGEST_LINE else None
        if not found or _OF_ANOTHER.search(text[: found.start()]) or layout.is_foreign(node):
            continue
        following = (one.strip(":#： \u00a0") for _, one in layout.texts[index + 1 : index + 3])
        value = nodes.collapse_whitespace(text[found.end() :] or next(filter(None, following), ""))
        if (code := _CODE.match(value)) and _is_code(code[0]):
            yield code[0].rstrip("./-")


def _is_code(text: str) -> bool:
    is_word = not any(map(str.isdigit, text)) and not (text.isupper() and ("-" in text or len(text) > 4))
    return bool(_CODE.fullmatch(text)) and not is_word

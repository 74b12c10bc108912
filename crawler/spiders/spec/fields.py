"""The fields of a spec: where a value is on a page, and what to make of it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from urllib3 import HTTPHeaderDict

from crawler.errors import PageError, UsageError
from crawler.model.download import Response
from crawler.model.routes import route_in
from crawler.parsing.content.json_ld import values_at
from crawler.parsing.page import Element, Page
from crawler.reasons import Reason
from crawler.spiders.spec.toml_file import TomlTable

_TYPES = ("text", "number", "url", "html", "markdown", "screenshot")
_NUMBER = re.compile(
    r"""
    (?P<minus> (?<!\w) -                         # the hyphen in SKU-12 is not a minus sign
        (?: [A-Z]{0,2} [$€£¥₹₽₩₺₴₪₫฿] [ ]? )?
    )?
    (?P<digits>
        (?: (?<![\w.,]) [.,] )?                    # .5, but not Rs.500
        (?: \d{1,3} (?: [ ]\d{3} (?!\d) )+ | \d+ ) # a space groups only whole threes
        (?: [.,'’] \d+ )*
    )
    (?P<exponent> [eE] [-+]? \d{1,2} \b )?
    """,
    re.VERBOSE,
)
# The minus signs, separators and spaces of other writing systems and of typesetting.
_TO_ASCII = str.maketrans("−–‑－．，＄￥٫٬\u00a0\u2009\u202f", "----.,$¥.,   ")
_WELL_FORMED = re.compile(r"(\d*|(?!0)\d{1,3}(,\d{2,3})*,\d{3})(\.\d+)?")


@dataclass(frozen=True)
class Field:
    # The file and the key, for error messages.
    location: str
    css: str | None
    xpath: str | None = None
    attr: str | None = None
    regex: re.Pattern[str] | None = None
    type: str = "text"
    decimal: str = "."
    is_list: bool = False
    json_ld: str | None = None

    def read(self, scope: Page | Element, page: Page) -> object:
        """The first value or None; for a list, all of them."""
        texts = self._texts(scope, page)
        if self.regex:
            matches = (match for text in texts for match in self.regex.finditer(text))
            texts = (text for match in matches if (text := match[min(1, self.regex.groups)]) is not None)
        values = (value for text in texts if (value := self._value(text, page)) is not None)
        return list(values) if self.is_list else next(values, None)

    def _texts(self, scope: Page | Element, page: Page) -> Iterable[str]:
        if self.type == "markdown":
            return [one.markdown() for one in scope.select(self.css)] if self.css else [page.markdown()]
        if self.type == "screenshot":
            return [page.screenshot] if page.screenshot else []
        if self.json_ld:
            return values_at(page.metadata.json_ld, self.json_ld)
        if self.xpath:
            return scope.xpath(self.xpath)
        found: list[Page | Element] = [*scope.select(self.css)] if self.css else [scope]
        if self.attr:
            return [value.strip() for one in found if (value := one.attr(self.attr)) is not None]
        if self.type == "url":
            return [link.url for one in found for link in one.links()] if found != [page] else [page.url]
        return (one.html if self.type == "html" else one.text() for one in found)

    def _value(self, text: str, page: Page) -> object:
        if self.type == "number":
            return read_number(text, self.decimal, self.location)
        if self.type != "url":
            return text
        url = page.resolve(text)
        return url + route_in(text) if url and page.is_rendered else url


def read_number(text: str, decimal: str, location: str) -> int | float | None:
    found = _NUMBER.search(text.translate(_TO_ASCII))
    if found is None:
        return None
    digits = found["digits"]
    if decimal == ",":
        digits = digits.translate(str.maketrans(".,", ",."))
    digits = re.sub("[ '’]", ",", digits)
    if len(digits) > 100 or not _WELL_FORMED.fullmatch(digits):
        other = "." if decimal == "," else ","
        raise PageError(
            Reason.PARSER_ERROR,
            f'{location}: "{found[0][:40]}" is not a number with "{decimal}" as its '
            f'decimal mark; set decimal = "{other}", or pick the number out with regex',
        )
    digits = digits.replace(",", "") + (found["exponent"] or "")
    number = int(digits) if digits.isdecimal() else float(digits)
    return -number if found["minus"] else number


def read_fields(table: TomlTable, in_rows: bool) -> dict[str, Field]:
    return {name: _field(table, name, in_rows) for name in table.values}


def selector(table: TomlTable, key: str, is_xpath: bool = False) -> str | None:
    """A CSS selector or an XPath expression, tried out now so that a mistake stops the crawl early."""
    text = table.get(key, str)
    if text is not None:
        page = Page(Response("http://localhost/", 200, HTTPHeaderDict(), b"<p>", "text/html"))
        try:
            page.xpath(text) if is_xpath else page.select(text)
        except UsageError as error:
            raise table.error(key, str(error)) from None
    return text


def _field(fields: TomlTable, name: str, in_rows: bool) -> Field:
    location = f"{fields.file}: {fields.dotted_key(name)}"
    if isinstance(fields.values[name], str):
        return Field(location, selector(fields, name))
    if not isinstance(fields.values[name], dict):
        raise fields.error(name, 'must be a selector in quotes, or a table like { css = "li", list = true }')
    table = fields.table(name)
    table.check_keys("css", "xpath", "json_ld", "attr", "regex", "type", "decimal", "list")
    field = Field(
        location,
        css=selector(table, "css"),
        xpath=selector(table, "xpath", is_xpath=True),
        attr=table.get("attr", str),
        regex=_pattern(table),
        type=table.choice("type", _TYPES, "text"),
        decimal=table.choice("decimal", (".", ","), "."),
        is_list=bool(table.get("list", bool)),
        json_ld=table.get("json_ld", str),
    )
    if field.json_ld and (
        field.css or field.xpath or field.attr or field.type not in ("text", "number", "url")
    ):
        raise table.error(
            "json_ld", "cannot go with css, xpath or attr, and gives only text, a number or a url"
        )
    if field.json_ld and not re.fullmatch(r"[^.]+(\.[^.]+)+", field.json_ld):
        raise table.error("json_ld", 'must be a type and its keys, like "Product.offers.price"')
    if field.xpath and (field.css or field.attr or field.type == "html"):
        raise table.error(
            "xpath", 'cannot go with css, attr or type = "html"; for an attribute, end it in /@name'
        )
    if field.type == "markdown" and (field.xpath or field.attr):
        raise table.error("type", '"markdown" converts an element or the main content, so give only css')
    if field.type == "screenshot" and (field.css or field.xpath or field.attr):
        raise table.error("type", '"screenshot" is a picture of the whole page, so give no selector')
    if field.attr and field.type == "html":
        raise table.error("attr", 'cannot go with type = "html"; leave one out')
    if field.attr and not field.css and not in_rows:
        raise table.error("attr", "needs css, to say which element has the attribute")
    if "decimal" in table.values and field.type != "number":
        raise table.error("decimal", 'needs type = "number"')
    return field


def _pattern(table: TomlTable) -> re.Pattern[str] | None:
    text = table.get("regex", str)
    if text is not None and "\b" in text:
        raise table.error("regex", "\\b in double quotes is a backspace; put the pattern in single quotes")
    try:
        return None if text is None else re.compile(text)
    except re.error as error:
        raise table.error("regex", f"not a regular expression ({error})") from None

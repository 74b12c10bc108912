"""Mending the mistakes that are common in XML on the web, where each can have only one meaning."""

import re
from html.entities import html5

NOT_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

_COMMENT = r"<!--.*?(?:-->|\Z)"
_INSTRUCTION = r"<\?.*?(?:\?>|\Z)"
_QUOTED = r""""[^"]*+"|'[^']*+'"""
_DOCTYPE = rf"<!(?i:doctype)(?:[^\[>\"']++|{_QUOTED}|\[(?:{_COMMENT}|{_QUOTED}|[^\]\"'])*+\])*+>"
# All that may come before the root element, and a warning that PHP printed before the declaration.
PROLOG = re.compile(
    rf"(?P<junk>(?:[^<]++|</?br?\s*+/?>|{_COMMENT})*+<\?xml\s[^>]*+>)?+"
    rf"(?P<legal>(?:[\s\ufeff]++|{_COMMENT}|{_INSTRUCTION}|{_DOCTYPE})*+)",
    re.DOTALL,
)
_ENTITY_DECLARATION = re.compile(rf"""{_COMMENT}|<!ENTITY\s++([^\s%]++)\s++(["'])?""", re.DOTALL)
_PARAMETER_ENTITY = re.compile(r"(?<=>)(?:\s*+%[\w.-]++;)++")
# Comments, CDATA and instructions are matched so that what is inside them is passed over.
_SUSPECT = re.compile(
    rf"(?=[<&\]])(?:(?P<comment>{_COMMENT})|<!\[CDATA\[.*?(?:]]>|\Z)|{_INSTRUCTION}"
    r"|(?P<numbers>(?:&#(?:[0-9]{1,7}|[xX][0-9a-fA-F]{1,6});)++)"
    r"|&(?!(?:amp|lt|gt|quot|apos|#[0-9]++|#x[0-9a-fA-F]++);)(?:(?P<entity>[\w.:-]++);)?"
    r"|<(?P<void>br|hr|img)(?:\s[^<>]*+)?(?<!/)>"
    r"|(?P<bracket><(?=[\s\d=$<-])|]]>))",
    re.DOTALL,
)


def split_prolog(text: str) -> tuple[str, str]:
    """The doctype, comments and instructions before the root element, and then the rest."""
    prolog = PROLOG.match(text)
    assert prolog, "every part of the pattern is optional"
    # The line breaks are kept, so that an error names the right line.
    return "\n" * (prolog["junk"] or "").count("\n") + prolog["legal"], text[prolog.end() :]


def repaired(prolog: str, rest: str) -> str:
    """The document with its mistakes mended. Well-formed XML means the same afterwards."""
    is_internal = {name: bool(quote) for name, quote in _ENTITY_DECLARATION.findall(prolog)}
    never_closed = {name for name in ("br", "hr", "img") if not re.search(rf"</{name}\s*>", rest)}

    def mend(found: re.Match[str]) -> str:
        written, entity = found[0], found["entity"]
        if entity in is_internal:
            # An external entity is never read, and counts as empty, as it does in browsers.
            return written if is_internal[entity] else ""
        if found["numbers"]:
            return _mended_numbers(written)
        if written[0] == "&":
            return _references(html5.get(f"{entity};", written))
        if found["bracket"]:
            return _references(written)
        if found["void"] in never_closed:
            return f"<{_SUSPECT.sub(mend, written[1:-1])}/>"
        if found["void"]:
            return f"<{_SUSPECT.sub(mend, written[1:])}"
        if found["comment"] and written.endswith("-->"):
            return f"<!--{re.sub('-(?=-|$)', '- ', written[4:-3])}-->"
        return written

    prolog = _PARAMETER_ENTITY.sub("", prolog).replace("\ufeff", "")
    return NOT_XML_CHARACTER.sub(" ", prolog + _SUSPECT.sub(mend, rest))


def _references(text: str) -> str:
    return "".join(f"&#{ord(character)};" for character in text)


def _mended_numbers(written: str) -> str:
    """Some programs refer to control characters, or write an emoji as its two halves in UTF-16."""
    numbers = (int(one[1:], 16) if one[0] in "xX" else int(one) for one in re.findall(r"\w+", written))
    text = "".join(chr(number) if number <= 0x10FFFF else "\ufffd" for number in numbers)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _references(NOT_XML_CHARACTER.sub(" ", text))

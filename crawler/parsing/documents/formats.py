"""Recognising a document by its type or its name, and handing it to its reader."""

from importlib import import_module
from io import BytesIO
from urllib.parse import unquote, urlsplit
from zipfile import ZipFile

from crawler.errors import PageError, require_extra
from crawler.options import MB
from crawler.parsing.documents.markup import Document
from crawler.reasons import Reason

_OFFICE = "vnd.openxmlformats-officedocument"
_EXTENSIONS = {
    "pdf": "pdf",
    "x-pdf": "pdf",
    f"{_OFFICE}.wordprocessingml.document": "docx",
    f"{_OFFICE}.spreadsheetml.sheet": "xlsx",
    f"{_OFFICE}.presentationml.presentation": "pptx",
    "msword": "doc",
    "vnd.ms-excel": "xls",
    "vnd.ms-powerpoint": "ppt",
    "rtf": "rtf",
    **{f"vnd.oasis.opendocument.{kind}": f"od{kind[0]}" for kind in ("text", "spreadsheet", "presentation")},
}
# Servers that do not know a file's type send one of these, or the type of the older Office format.
_VAGUE_TYPES = (
    "octet-stream",
    "zip",
    "x-zip-compressed",
    "force-download",
    "msword",
    "vnd.ms-excel",
    "vnd.ms-powerpoint",
)
# By extension: the module in this folder that reads it, and the library that it needs.
_READERS = {
    "pdf": ("pdf", "pdfplumber"),
    "docx": ("word", "mammoth"),
    "xlsx": ("excel", "openpyxl"),
    "pptx": ("powerpoint", "pptx"),
}


def require_readers() -> None:
    for _, library in _READERS.values():
        require_extra("text", library, "--documents")


def extension_of(media_type: str, url: str) -> str | None:
    """That of the kind of document which this is, even if no reader knows that kind."""
    subtype, named = media_type.partition("/")[2], unquote(urlsplit(url).path).rpartition(".")[2].lower()
    return named if subtype in _VAGUE_TYPES and named in _EXTENSIONS.values() else _EXTENSIONS.get(subtype)


def read_document(body: bytes, extension: str, max_mb: float) -> Document | None:
    """None for a kind that no reader knows."""
    if extension not in _READERS:
        return None
    try:
        if extension != "pdf":
            _check_size(body, max_mb)
        # The libraries are an optional extra, and slow to import.
        document: Document = import_module(f"{__package__}.{_READERS[extension][0]}").read(body)
    except PageError:
        raise
    except Exception as error:
        # A damaged file can raise nearly any kind of error.
        problem = f"the {extension.upper()} file cannot be read: {error}"
        raise PageError(Reason.BAD_DOCUMENT, problem[:300]) from None
    return document


def _check_size(body: bytes, max_mb: float) -> None:
    """An Office file is a ZIP archive. Python unpacks no more of a part than the size that it states."""
    with ZipFile(BytesIO(body)) as archive:
        size = sum(part.file_size for part in archive.infolist())
    if size > max_mb * MB:
        problem = f"it unpacks to {size / MB:,.0f} MB; raise --max-body-mb from {max_mb:g}"
        raise PageError(Reason.BAD_DOCUMENT, problem)

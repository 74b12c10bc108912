"""The text of a PDF."""

import logging
from io import BytesIO

from crawler.errors import PageError, require_extra
from crawler.reasons import Reason

# pypdf warns of every small fault that it mends.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def require_pdf_reader() -> None:
    require_extra("text", "pypdf", "--documents")


def read_pdf(body: bytes) -> tuple[str | None, str]:
    """Its title and its text. A scan has no text."""
    # This is an optional extra, so it cannot be imported at the top.
    from pypdf import PdfReader

    try:
        reader = PdfReader(BytesIO(body))
        title = reader.metadata and reader.metadata.title
        text = "\n\n".join(page.extract_text().strip() for page in reader.pages)
    except Exception as error:
        # A damaged file can raise nearly any kind of error.
        raise PageError(Reason.BAD_DOCUMENT, f"the PDF cannot be read: {error}"[:300]) from None
    return str(title) if title else None, text.strip()

"""The files that a form uploads."""

import mimetypes
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from crawler.errors import PageError, UsageError
from crawler.http.headers import TOKEN
from crawler.options import MB
from crawler.reasons import Reason

UNKNOWN_TYPE = "application/octet-stream"
_MEDIA_TYPE = re.compile(rf"{TOKEN}/{TOKEN}( *;[ -~]*)?")


@dataclass(frozen=True, slots=True)
class Upload:
    """A file for `page.submit`. Text is sent as UTF-8. The type defaults to that of the name's extension."""

    name: str
    content: bytes | str = field(repr=False)
    media_type: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name and isinstance(self.content, bytes | str)):
            raise UsageError('an Upload takes a name and then bytes or text, as in Upload("a.txt", b"hi")')
        kind = self.media_type
        if kind is not None and not (isinstance(kind, str) and _MEDIA_TYPE.fullmatch(kind)):
            raise UsageError(f'the type of the upload "{self.name}" is {kind!r}, but must be like "text/csv"')


def read_upload(file: Upload | Path, limit: int) -> tuple[str, str, bytes]:
    """The file's name, type and content. A file on disk is read only to just past `limit` bytes."""
    if isinstance(file, Path):
        try:
            with file.open("rb") as opened:
                file = Upload(file.name, opened.read(limit + 1))
        except OSError as error:
            raise UsageError(f'cannot read "{file}" to upload it: {error.strerror}') from None
    content = file.content.encode() if isinstance(file.content, str) else file.content
    extension = PurePosixPath(file.name).suffix.lower()
    return file.name, file.media_type or _types_by_extension().get(extension, UNKNOWN_TYPE), content


def uploads_too_large(limit: int) -> PageError:
    detail = f"the files to upload are larger than {limit / MB:g} MB; --max-body-mb raises the limit"
    return PageError(Reason.TOO_LARGE, detail)


@cache
def _types_by_extension() -> dict[str, str]:
    # A new table leaves out the system's mime.types, so that every worker builds the same request.
    uncommon, standard = mimetypes.MimeTypes().types_map
    office = "application/vnd.openxmlformats-officedocument"
    added_in_later_pythons = {
        ".docx": f"{office}.wordprocessingml.document",
        ".pptx": f"{office}.presentationml.presentation",
        ".xlsx": f"{office}.spreadsheetml.sheet",
    }
    return uncommon | standard | added_in_later_pythons

"""An output such as s3://BUCKET/KEY. It is exported to a temporary folder, and uploaded from there."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote

from crawler.errors import Unavailable, UsageError, require_extra
from crawler.export import by_type
from crawler.export.exporter import check_output, explaining_os_errors, export_run
from crawler.export.formats import FORMATS
from crawler.model.record import Written
from crawler.wording import one_line

if TYPE_CHECKING:
    from obstore.store import S3Store

    from crawler.store.snapshots import Snapshot

# A secret key often has a "/", which users leave unescaped.
_URL = re.compile(r"s3://(?:(\w+):([^@]+)@)?([\w.-]+)/([^?]+)(?:\?(.*))?", re.IGNORECASE)
_PLACEHOLDERS = ("{run}", "{date}", by_type.PLACEHOLDER)
_RETRIES: Any = {"max_retries": 2, "retry_timeout": timedelta(seconds=60)}
_PROBE_NAME = ".crawlery-check"


@dataclass(frozen=True)
class S3Address:
    bucket: str
    # The key is these two. `folder` is empty, or ends with "/".
    folder: str
    name: str
    # As obstore takes them. It reads any others from the usual AWS_ variables.
    settings: dict[str, Any] = field(repr=False)

    @property
    def shown(self) -> str:
        return f"s3://{self.bucket}/{self.folder}{self.name}"

    def of_run(self, number: int, day: date) -> "S3Address":
        folder, name = (
            part.replace("{run}", str(number)).replace("{date}", day.isoformat())
            for part in (self.folder, self.name)
        )
        return replace(self, folder=folder, name=name)


def names_each_run(target: str) -> bool:
    return "{run}" in target or "{date}" in target


def read_address(target: str) -> S3Address:
    """No error quotes the URL, since it may hold a secret key."""
    if not (match := _URL.fullmatch(target)):
        raise UsageError("an S3 output must look like s3://BUCKET/FOLDER/items-{run}.csv")
    key_id, secret, bucket, key, query = match.groups()
    settings = dict(parse_qsl(query or "", keep_blank_values=True))
    if settings.keys() - {"endpoint", "region"} or "@" in settings.get("endpoint", ""):
        raise UsageError("an S3 output takes only ?endpoint=https://HOST and ?region=NAME")
    if not key.lower().endswith(tuple(FORMATS)):
        raise UsageError(f"the key of an S3 output must end with one of {', '.join(FORMATS)}")
    if {"", ".", ".."} & {*key.split("/")}:
        raise UsageError('the key of an S3 output must not have "//", "/./" or "/../"')
    if {*re.findall(r"\{\w*\}", key)} - {*_PLACEHOLDERS}:
        raise UsageError(f"the key of an S3 output may have only {', '.join(_PLACEHOLDERS)} in braces")
    by_type.check_pattern(key)
    if key_id:
        settings |= {"access_key_id": key_id, "secret_access_key": unquote(secret)}
    folder, slash, name = key.rpartition("/")
    return S3Address(bucket, folder + slash, name, settings)


def check(address: S3Address) -> None:
    """Refuse a bucket that could not be written. This puts an empty object there, and deletes it."""
    with tempfile.TemporaryDirectory(prefix="crawlery-") as folder:
        check_output(os.path.join(folder, address.name))
    probe = address.folder.partition("{")[0].rpartition("/")[0] + "/" + _PROBE_NAME
    with _opened(address) as bucket:
        bucket.put(probe.lstrip("/"), b"")
    with suppress(Unavailable), _opened(address) as bucket:
        bucket.delete(probe.lstrip("/"))


def exists(address: S3Address) -> bool:
    """Whether a reader might take a new object for the latest good data. Of a series, any reader would."""
    if names_each_run(address.shown) or by_type.is_by_type(address.name):
        return True
    with _opened(address) as bucket:
        return _has(bucket, address.folder + address.name)


def write(address: S3Address, run: "Snapshot", warn: Callable[[str], None]) -> list[Written]:
    """S3 shows an object only once its upload is complete. The files go first, as items refer to them."""
    with (
        explaining_os_errors(tempfile.gettempdir(), "TMPDIR"),
        tempfile.TemporaryDirectory(prefix="crawlery-") as folder,
    ):
        prefix = f"s3://{address.bucket}/{address.folder}"
        written = export_run(
            os.path.join(folder, address.name),
            run,
            None,
            lambda text: warn(text.replace(f"{folder}/", prefix)),
        )
        with _opened(address) as bucket:
            for file in Path(folder).glob("files/*"):
                # A file is named by its hash, so one that is there already is right.
                if not _has(bucket, key := f"{address.folder}files/{file.name}"):
                    bucket.put(key, file)
            for one in written:
                bucket.put(address.folder + Path(one.target).name, Path(one.target))
    return [replace(one, target=prefix + Path(one.target).name) for one in written]


def _has(bucket: "S3Store", key: str) -> bool:
    from obstore.exceptions import NotFoundError, PermissionDeniedError

    # Without the right to list a bucket, a missing object is a 403.
    with suppress(FileNotFoundError, NotFoundError, PermissionDeniedError):
        return bool(bucket.head(key))
    return False


@contextmanager
def _opened(address: S3Address) -> Iterator["S3Store"]:
    require_extra("s3", "obstore", "An S3 output")
    from obstore.exceptions import BaseError
    from obstore.store import S3Store

    try:
        # An endpoint with http:// is used only if the user has named it.
        yield S3Store(
            address.bucket,
            client_options={"allow_http": True, "timeout": timedelta(minutes=5)},
            retry_config=_RETRIES,
            **address.settings,
        )
    except (BaseError, FileNotFoundError, ValueError) as error:
        raise Unavailable(f"cannot write {address.shown}: {_cause_of(str(error))}") from None


def _cause_of(message: str) -> str:
    """The whole message may quote the request's signature, or the id of the key."""
    if code := re.search(r"<Code>(\w+)</Code>", message):
        return f"the server answered with {code[1]}; check the bucket, its region and the credentials"
    if "169.254." in message:
        return "no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    return one_line(message.partition("\n")[0])[:300]

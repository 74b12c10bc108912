"""Telling what kind of output a target is, and making a `Destination` of it."""

import logging
import os
import re
import socket
from collections.abc import Iterable, Iterator

from crawler.errors import UsageError
from crawler.export import s3
from crawler.export.streams import is_stream
from crawler.export.table.address import is_table, read_address
from crawler.model.delivery import Destination, Kind
from crawler.runtime.kept_secrets import kept_secret
from crawler.runtime.settings import Settings
from crawler.runtime.variables import REFERENCE, WEBHOOK_SECRET_VARIABLE, expand, read_variable
from crawler.service.definition import Definition

log = logging.getLogger(__name__)


def is_url(target: str) -> bool:
    return bool(re.match(r"\s*[A-Za-z][\w+.-]+:/", target) or REFERENCE.match(target))


def kind_of(target: str) -> Kind:
    if not is_url(target):
        return Kind.FILE
    if is_table(url := expand(target)):
        return Kind.TABLE
    if scheme := re.match("(https?|s3)://", url.lower()):
        return Kind.S3 if scheme[1] == "s3" else Kind.WEBHOOK
    # Other errors quote the output, but a mistyped URL may hold a password.
    raise UsageError(
        "an output that is a URL must look like postgresql://USER@HOST/DATABASE?table=NAME, "
        "sqlite:///PATH?table=NAME, https://HOST/PATH or s3://BUCKET/KEY"
    )


def shown(target: str) -> str:
    """The output for a message, without any password or token."""
    # SQLAlchemy and requests are slow to import, and most crawls have no such output.
    match kind_of(target):
        case Kind.TABLE:
            from crawler.export.table import sync

            return sync.shown(expand(target))
        case Kind.WEBHOOK:
            from crawler.export.webhook import posting

            return posting.shown(expand(target))
        case Kind.S3:
            return s3.read_address(expand(target)).shown
    return target


def absolute(target: str) -> str:
    if target in ("", "-") or is_url(target):
        return target
    return os.path.join(os.getcwd(), os.path.expanduser(target))


def destinations_of(
    definition: Definition, settings: Settings, earlier: Iterable[Destination]
) -> Iterator[Destination]:
    """Those of every output but streams, and of the notices. `earlier` are what the crawl has had."""
    host, secret = None if settings.is_one_machine else socket.gethostname(), None
    for target in dict.fromkeys(definition.outputs):
        kind = kind_of(target)
        if kind is Kind.WEBHOOK:
            secret = secret or webhook_secret(settings, definition.webhook_secret, earlier)
            yield Destination(kind, target, shown(target), is_live=True, secret=secret)
        elif kind is Kind.TABLE:
            address = read_address(expand(target))
            is_file = address.database_url.startswith("sqlite")
            yield Destination(kind, target, shown(target), address.is_live, host if is_file else None)
        elif kind is Kind.S3:
            yield Destination(kind, target, shown(target))
        elif not is_stream(target):
            yield Destination(kind, absolute(target), absolute(target), host=host)
    if definition.mirror:
        yield Destination(Kind.MIRROR, absolute(definition.mirror), absolute(definition.mirror), host=host)
    for url in dict.fromkeys(definition.notify):
        from crawler.service import notices

        yield Destination(
            Kind.NOTICES,
            url,
            notices.shown(url),
            tells_changes=definition.tells_changes,
            ignored_fields=list(definition.ignore),
        )


def refuse_local(destinations: Iterable[Destination]) -> None:
    """Call this for outputs that any worker may have to write."""
    if local := next((one for one in destinations if one.host), None):
        raise UsageError(
            f"{local.shown} is a local file, but a worker on any machine may finish the run; "
            "give a postgresql://, s3:// or https:// output, or write the file with `crawlery export`"
        )


def webhook_secret(settings: Settings, given: str | None, earlier: Iterable[Destination]) -> str:
    """The one that is given, or else the crawl's, or else one that is made once for the state folder."""
    from crawler.export.webhook import posting

    secret = given if given is not None else read_variable(WEBHOOK_SECRET_VARIABLE) or None
    secret = secret if secret is not None else next((one.secret for one in earlier if one.secret), None)
    if secret is None:
        path = settings.state / "webhook-secret"
        secret = kept_secret(path, posting.new_secret, WEBHOOK_SECRET_VARIABLE)
        log.info(
            "Webhooks are signed with the secret in %s, unless you set %s.", path, WEBHOOK_SECRET_VARIABLE
        )
    posting.key_of(expand(secret))
    return secret

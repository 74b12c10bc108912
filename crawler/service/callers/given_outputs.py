"""The outputs and notices that the operator's key may set. None may use this machine's files or secrets."""

import re
from dataclasses import replace
from urllib.parse import parse_qsl

from crawler.errors import Forbidden, Unavailable, UsageError, about_field
from crawler.model.delivery import Destination, Kind
from crawler.runtime.variables import REFERENCE
from crawler.service import outputs
from crawler.service.callers.backend import Backend
from crawler.service.definition import Definition
from crawler.service.destinations import destinations_of, is_url, kind_of
from crawler.service.guarded_outputs import POSTGRES_URL

_S3_URL = re.compile(r"s3://\w+:[^@]+@[\w.-]+/[^?]+(?:\?(.*))?", re.IGNORECASE)
# These services of Apprise's act on this machine, and these settings make it read one of its files.
_LOCAL_SERVICE = re.compile(
    r"(?i)\s*(syslog|dbus|glib|gio|gnome|kde|qt|macosx|windows|growl|blink1?|aprs)s?:"
)
_FILE_SETTING = re.compile(r"(?i)template|file|pgp|attach|cert|path|store")


def given_destinations(backend: Backend, name: str, given: Definition) -> list[Destination]:
    """Each output is tried, as `seed` does."""
    with about_field("notify"):
        for url in given.notify:
            _check_notice(url)
        notices = _tried(backend, name, replace(given, outputs=()))
    with about_field("outputs"):
        for text in (*given.outputs, given.webhook_secret or ""):
            refuse_variables(text)
        for target in given.outputs:
            _check_output(target, backend.options.allow_private)
        return _tried(backend, name, replace(given, notify=())) + notices


def _check_notice(url: str) -> None:
    refuse_variables(url)
    settings = parse_qsl(url.partition("?")[2].replace(";", "&"), keep_blank_values=True)
    if _LOCAL_SERVICE.match(url) or any(_FILE_SETTING.search(setting) for setting, _ in settings):
        raise Forbidden("a notice that is set through the server cannot use this machine or its files")


def _tried(backend: Backend, name: str, given: Definition) -> list[Destination]:
    destinations = [guarded(backend, one) for one in destinations_of(given, backend.cluster.settings, ())]
    for destination in destinations:
        try:
            outputs.check_destination(name, destination)
        except Unavailable as error:
            raise UsageError(str(error)) from None
    return destinations


def guarded(backend: Backend, destination: Destination) -> Destination:
    return replace(destination, is_from_caller=True, allow_private=backend.options.allow_private)


def refuse_variables(text: str) -> None:
    if REFERENCE.search(text):
        raise Forbidden("a caller cannot use ${NAME}, since that would read the server's environment")


def _check_output(target: str, allow_private: bool) -> None:
    if not is_url(target) or target.lstrip().lower().startswith(("sqlite:", "file:")):
        raise Forbidden("an output cannot be a file on the server; download an export instead")
    kind = kind_of(target)
    if kind is Kind.TABLE and not POSTGRES_URL.fullmatch(target):
        raise UsageError(
            "through the server, a table must look like postgresql://USER:PASSWORD@HOST/DATABASE?table=NAME, "
            "with no other settings than live and sslmode"
        )
    if kind is Kind.S3:
        if not (match := _S3_URL.fullmatch(target)):
            raise UsageError("through the server, an S3 output must look like s3://KEY_ID:SECRET@BUCKET/KEY")
        settings = dict(parse_qsl(match[1] or "", keep_blank_values=True))
        if not re.fullmatch(r"[a-z0-9-]*", settings.get("region", "")):
            raise UsageError("an S3 output's region must be a name like eu-west-1")
        # Its client makes its own connections, and follows an endpoint's redirects to any address.
        if "endpoint" in settings and not allow_private:
            raise Forbidden("an S3 output may name an endpoint only on a server that has --allow-private")

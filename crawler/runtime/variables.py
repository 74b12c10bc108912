"""Settings and secrets from the environment, which other users cannot read as they can a command line."""

import os
import re
import socket
from collections.abc import Collection
from pathlib import Path
from urllib.parse import quote

from crawler.errors import UsageError
from crawler.options import DECLARED, SECRET

SECRET_VARIABLES = {name: f"CRAWLERY_{name.upper()}" for name in sorted(SECRET)}
WEBHOOK_SECRET_VARIABLE = "CRAWLERY_WEBHOOK_SECRET"
REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)


def read_variable(variable: str) -> str:
    """Its value, or else the text of the file that VARIABLE_FILE names."""
    if (value := os.environ.get(variable, "")) or not (path := os.environ.get(f"{variable}_FILE")):
        return value
    # This is slow to import, and Celery may import this module while gevent is still patching.
    from crawler.model.decoding import decode

    try:
        text, _encoding = decode(Path(path).expanduser().read_bytes(), "text/plain; charset=utf-8")
    except OSError as error:
        raise UsageError(f"cannot read {path}, which ${variable}_FILE names: {error.strerror}") from None
    if "\ufffd" in text:
        raise UsageError(f"{path}, which ${variable}_FILE names, is not UTF-8; save it as UTF-8")
    if not text.strip():
        raise UsageError(f"{path}, which ${variable}_FILE names, is empty")
    return text.strip("\r\n")


def expand(text: str) -> str:
    """Put each ${NAME}'s value in its place. Before the "@" of a URL, the value is percent-encoded."""

    def value_of(reference: re.Match[str]) -> str:
        if not (value := read_variable(name := reference[1]).strip()):
            raise UsageError(
                f"${{{name}}} has no value on {socket.gethostname()}; set {name} or {name}_FILE there"
            )
        before, after = text[: reference.start()], text[reference.end() :]
        is_in_login = re.fullmatch(r"[\w+]+://[^/@]*", before) and re.match(r"[^/]*@", after)
        return quote(value, safe="") if is_in_login else value

    return REFERENCE.sub(value_of, text)


def secret_options(given: Collection[str]) -> dict[str, object]:
    """The secret options from the environment, except those that are `given` otherwise."""
    secrets: dict[str, object] = {}
    for name, variable in SECRET_VARIABLES.items():
        if name not in given and (text := read_variable(variable)):
            # An option that may be repeated has a value on each line.
            lines = [line.strip() for line in text.replace("\r", "\n").split("\n") if line.strip()]
            source = f"${variable}" if os.environ.get(variable) else f"the file that ${variable}_FILE names"
            secrets[name] = DECLARED[name].validate(lines if DECLARED[name].default == () else text, source)
    return secrets

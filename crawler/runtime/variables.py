"""Settings and secrets from the environment, which other users cannot read as they can a command line."""

import os
from collections.abc import Collection
from pathlib import Path

from crawler.errors import UsageError
from crawler.options import DECLARED, SECRET

SECRET_VARIABLES = {name: f"CRAWLERY_{name.upper()}" for name in sorted(SECRET)}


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

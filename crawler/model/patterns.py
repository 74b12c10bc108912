"""Regular expressions for URLs. Python's own can take years to match, so an untrusted crawl's go to RE2."""

import re
from functools import lru_cache
from typing import Protocol

from crawler.errors import UsageError, require_extra

# RE2's time grows with the size of the compiled pattern, which this limits.
_MAX_COMPILED_BYTES = 200_000


class Pattern(Protocol):
    def search(self, text: str, /) -> object: ...


@lru_cache(maxsize=256)
def url_pattern(text: str, *, is_untrusted: bool) -> Pattern:
    if not is_untrusted:
        return re.compile(text)
    require_extra("server", "re2", "A regular expression from a caller of the server")
    import re2

    settings = re2.Options()
    settings.max_mem, settings.log_errors, settings.never_capture = _MAX_COMPILED_BYTES, False, True
    try:
        pattern: Pattern = re2.compile(text, settings)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise UsageError(
            f'"{text}" must be a regular expression without look-arounds or back-references ({cause})'
        ) from None
    return pattern

"""Refusing seeds that are too long to be the address of any page."""

from collections.abc import Iterable, Iterator

from crawler.model.request import Request
from crawler.model.urls import without_secrets

# No seed may be longer than this, whatever --max-url-length says.
MAX_SEED_LENGTH = 1_000_000
# After this many seeds that are too long, one last entry counts the rest.
_MAX_PROBLEMS = 10


def length_problem(seed: Request, max_url_length: int) -> str | None:
    """Why a seed is too long, if it is. Its hash route and its password are stored too, so they count."""
    length = len(seed.url) + len(seed.route) + len(seed.credentials or "")
    if length <= max_url_length and length <= MAX_SEED_LENGTH:
        return None
    if length > MAX_SEED_LENGTH:
        limit = f"no seed may have more than {MAX_SEED_LENGTH:,}"
    else:
        limit = f"--max-url-length allows {max_url_length:,}"
    return f'the seed "{without_secrets(seed.url)[:80]}..." has {length:,} characters, and {limit}'


def within_length(seeds: Iterable[Request], max_url_length: int, problems: list[str]) -> Iterator[Request]:
    """The seeds that are short enough. The others are described in `problems`."""
    refused = last_problem = 0
    for seed in seeds:
        if not (problem := length_problem(seed, max_url_length)):
            yield seed
        elif (refused := refused + 1) <= _MAX_PROBLEMS + 1:
            last_problem = len(problems)
            problems.append(problem)
        else:
            problems[last_problem] = f"and {refused - _MAX_PROBLEMS:,} more seeds that are too long"

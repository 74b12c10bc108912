"""Waiting until a host is due. Of this process's calls for one host, only the first in line asks Redis."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from crawler.errors import PageError
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.feedback import Feedback, feedback_from
from crawler.frontier.redis.single_pages import HostLoan
from crawler.model.download import Download, Response
from crawler.options import Options
from crawler.reasons import Reason
from crawler.service.keyed_locks import KeyedLocks

# Crawls leave the host to a single page only while that keeps asking for it.
_LONGEST_SLEEP_SECONDS = 1


class HostTurns:
    def __init__(self, redis: RedisConnection) -> None:
        self._redis, self._lines = redis, KeyedLocks()

    @contextmanager
    def turn(
        self, host: str, options: Options, crawl_delay: float, deadline: float
    ) -> Iterator[Callable[[Response], None]]:
        """Holds one of the host's connections. Gives the function to call once the response is there."""
        loan = HostLoan(self._redis, host, options, crawl_delay)
        try:
            self._wait(host, loan, options, deadline)
        except TimeoutError:
            cause = "its Crawl-delay, its Retry-After or the rate of its slowest crawl"
            raise PageError(Reason.TIMEOUT, f"{host} is not due in time, under {cause}") from None
        started, has_ended = time.monotonic(), False

        def end(feedback: Feedback) -> None:
            nonlocal has_ended
            if not has_ended:
                has_ended = True
                loan.end(feedback, time.monotonic() - started)
                self._lines.wake(host)

        try:
            yield lambda response: end(feedback_from(Download(response)))
        except PageError as error:
            end(feedback_from(Download(error=error)))
            raise
        finally:
            end(Feedback())

    def _wait(self, host: str, loan: HostLoan, options: Options, deadline: float) -> None:
        with self._lines.held(host, deadline) as connection_freed:
            while True:
                connection_freed.clear()
                if not (wait := loan.ask(options.timeout + 1)):
                    return
                if time.monotonic() + wait > deadline:
                    raise TimeoutError
                connection_freed.wait(min(wait, _LONGEST_SLEEP_SECONDS))

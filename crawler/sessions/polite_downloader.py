"""A downloader for the requests that a task makes besides its own, to log in or to check a login."""

from dataclasses import dataclass

from crawler.engine.extra_requests import ExtraRequests
from crawler.errors import PageError
from crawler.model.download import Downloader, HttpRequest, Response
from crawler.options import Options
from crawler.reasons import Reason
from crawler.sessions.frontier import LOGIN_TIMEOUTS


@dataclass(frozen=True, slots=True)
class PoliteDownloader:
    """Makes its requests obey robots.txt and their hosts' limits."""

    inner: Downloader
    extra_requests: ExtraRequests
    options: Options

    def fetch(self, request: HttpRequest) -> Response:
        if rule := self.extra_requests.forbidding_rule(request.url, request.jar, request.session):
            raise PageError(Reason.ROBOTS, f'"{rule}" forbids it; --ignore-robots overrides that')
        if request.render:
            # The browser waits for the host itself, once for the page and once for each thing that it loads.
            return self.inner.fetch(request)
        # Under a long Crawl-delay, the wait for a turn may be longer than a request may take.
        seconds = LOGIN_TIMEOUTS * self.options.timeout
        return self.extra_requests.send_when_due(request.url, seconds, lambda: self.inner.fetch(request))

"""Which downloader fetches a crawl's pages from the network."""

from crawler.errors import require_extra
from crawler.http.downloader import HttpDownloader
from crawler.options import Options


def http_downloader(options: Options, ca_pem: str | None) -> HttpDownloader:
    if not options.http2:
        return HttpDownloader(options, ca_pem)
    require_extra("http2", "h2", "--http2")
    from crawler.http.http2.downloader import Http2Downloader

    return Http2Downloader(options, ca_pem)

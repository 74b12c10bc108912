"""How long `mend` takes over the archive of a large shop."""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.measure import CRAWLERY, environment, measure
from tests.support.redesigned_shop import SPEC, Shop
from tests.support.server import Server

# This brings a page to about 30 kB.
_FOOTER = "".join(
    f'<li class="entry"><a href="/about/{n}">Department {n} of the shop</a></li>' for n in range(420)
)


def mend(size):
    """The classes of its listings stay, so that the second run has every product's page."""
    shop = Shop(round(10_000 * size))

    def route(hit):
        reply = shop(hit)
        if reply.status != 200:
            return reply
        body = reply.body.replace('"forward"', '"next"').replace('"tile"', '"card"')
        return replace(reply, body=f"{body}<footer><ul>{_FOOTER}</ul></footer>")

    with Server({"*": route}) as site, tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder:
        Path(folder, "shop.toml").write_text(SPEC.format(start=site.url()))
        crawl = [CRAWLERY, "run", "shop.toml", "--name=shop", "--rate=0", "--archive"]
        measure([crawl], folder)
        shop.redesign()
        crawled = measure([crawl], folder, good_codes=(3,))
        # It ends with 1, since the field that was removed cannot be mended.
        mended = measure([[CRAWLERY, "mend", "shop", "--write"]], folder, good_codes=(1,))
        again = subprocess.run(
            [CRAWLERY, "mend", "shop"],
            cwd=folder,
            env=environment(),
            capture_output=True,
            text=True,
            check=False,
        )
    return {
        "seconds": mended.seconds,
        "share_of_crawl": mended.seconds / crawled.seconds,
        "peak_mb": mended.peak_mb,
        "still_broken": again.stdout.count("old:"),
    }

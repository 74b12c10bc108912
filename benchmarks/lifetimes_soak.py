"""Two long crawls in which every lifetime is cut to seconds: python -m benchmarks.lifetimes_soak

It exits with 1 if a page is lost or doubled, robots.txt is disobeyed, or a crawl stalls.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from tests.support.commands import Shell
from tests.support.lifetimes import crawl_while_all_expires


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pages", type=int, default=5000, help="for each crawl")
    parser.add_argument("--stops", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rate", type=int, default=60, help="for both crawls together")
    parser.add_argument("--scheduler", choices=("queued", "simple"), default="queued")
    given = parser.parse_args()

    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="soak-") as folder, Shell(Path(folder).resolve()) as shell:
        flags = ("--scheduler", given.scheduler)
        results = crawl_while_all_expires(
            shell, given.pages, rate=given.rate, stops=given.stops, seed=given.seed, flags=flags
        )
    print(f"seed {given.seed}, {given.scheduler} scheduler, {time.monotonic() - started:.0f} s")
    for result in results:
        print(
            f"{result.name}: {result.pages:,} pages, {result.lost} lost, {result.doubled} doubled, "
            f"{result.forbidden} forbidden; {result.robots_fetches} fetches of robots.txt, "
            f"{result.logins} logins; longest pause {result.longest_pause:.1f} s"
        )
    misses = [miss for result in results for miss in result.misses()]
    for miss in misses:
        print(f"MISS: {miss}")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())

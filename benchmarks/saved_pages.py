"""What a page costs when it comes from the web, where pages are larger and less tidy than any manual's.

Such pages link and redirect to real hosts, so they are crawled in a network namespace that has only loopback.
"""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks import costs, sites

# The links of each page are all read and resolved, and then this refuses them.
_FLAGS = ["--include=/saved/\\d+\\.html$"]


def against_baseline(folder, commit, rounds, size):
    # The baseline is installed here, while there is still a network.
    arguments = json.dumps([str(folder), costs.programs(commit), rounds, size])
    user_namespace = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    in_namespace = ["unshare", *user_namespace, "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    return json.loads(subprocess.check_output([*in_namespace, sys.executable, "-m", __name__, arguments]))


def write_saved(root, folder, size):
    """Every HTML file under the folder, and a page that links to them all."""
    files = sorted(Path(folder).absolute().rglob("*.html"))
    if not files:
        sys.exit(f"There is no .html file under {folder}.")
    files = files[: max(1, round(len(files) * size))]
    (root / "saved").mkdir()
    for number, file in enumerate(files):
        (root / "saved" / f"{number}.html").symlink_to(file)
    links = "".join(f'<a href="/saved/{number}.html">page</a>' for number in range(len(files)))
    (root / "start.html").write_text(f"<title>Saved pages</title>{links}")
    return "/start.html"


def _main(folder, programs, rounds, size):
    with sites.behind_nginx(partial(write_saved, folder=folder, size=size)) as site:
        crawls = (partial(costs.one_round, program, site, None, flags=_FLAGS) for program in programs)
        print(json.dumps(costs.paired(*crawls, rounds)))


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))

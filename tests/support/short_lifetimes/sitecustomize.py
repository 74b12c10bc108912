"""With this folder on PYTHONPATH, everything that a Crawlery process keeps for a while lasts only seconds.

Modules are changed as they are imported, because importing them here would come before gevent's patches.
"""

import sys
from importlib.machinery import PathFinder

SECONDS = {
    "crawler.browser.asset_cache": {"HEURISTIC_SECONDS": 2},
    "crawler.service.local_run": {"GIVE_UP_WHEN_STUCK_SECONDS": 30},
    "crawler.engine.worker.crawls": {"_FORGET_AFTER_SECONDS": 2},
    "crawler.frontier.redis.stuck_runs": {"WATCH_INTERVAL_SECONDS": 1, "STUCK_AFTER_SECONDS": 20},
    "crawler.http.adapter": {"IDLE_SECONDS": 1},
    "crawler.http.cookies": {"MAX_LIFETIME_SECONDS": 6},
    "crawler.http.dns": {"TTL_SECONDS": 1},
    "crawler.http.intermediates": {"_CACHE_SECONDS": 2},
    "crawler.http.proxies": {"FIRST_BACKOFF_SECONDS": 1, "MAX_BACKOFF_SECONDS": 2},
    "crawler.http.urllib3_internals": {"CONNECTION_LIFETIME_SECONDS": 2},
    "crawler.features.sessions.lifecycle": {"SECOND_CHANCE_SECONDS": 2},
}
SCRIPTS = "crawler.frontier.redis.scripts"
# DAY is the lifetime of robots.txt and of a host's state.
LUA_MILLISECONDS = {"DAY = 86400000": 2000, "GIVEN_UP_FOR = 600000": 2000, "DOWN_FOR = 60000": 2000}


def shorten(module):
    for name, seconds in SECONDS.get(module.__name__, {}).items():
        assert hasattr(module, name), f"{module.__name__} has no {name}"
        setattr(module, name, seconds)
    if module.__name__ == SCRIPTS:
        files = module.all_files()
        for line, milliseconds in LUA_MILLISECONDS.items():
            (path,) = [path for path, text in files.items() if line in text]
            files[path] = files[path].replace(line, f"{line.split()[0]} = {milliseconds}")


class Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name not in SECONDS and name != SCRIPTS:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), shorten(module))
        return spec


sys.meta_path.insert(0, Finder)

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from crawler.engine.worker.engine import Engine
from crawler.frontier.redis.connection import RedisConnection


def test_threads_that_render_their_first_pages_together_share_one_browser(tmp_path):
    # Asking for the browser uses no Redis, so none is started.
    redis, together = RedisConnection(f"unix://{tmp_path}/redis.sock"), threading.Barrier(8)
    with closing(Engine(redis, "worker", (), list)) as engine, ThreadPoolExecutor(8) as threads:

        def browser(_):
            together.wait()
            return engine.browser

        assert len(set(threads.map(browser, range(8)))) == 1

import errno
import os
from concurrent.futures import ThreadPoolExecutor

from crawler.runtime.kept_secrets import kept_secret


def test_commands_that_start_at_once_get_one_secret_even_where_there_are_no_hard_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    for round in range(20):
        path = tmp_path / f"key-{round}"
        with ThreadPoolExecutor(8) as pool:
            calls = [pool.submit(kept_secret, path, lambda: os.urandom(8).hex(), "KEY") for _ in range(8)]
        assert {call.result() for call in calls} == {path.read_text().strip()}
        assert path.stat().st_mode & 0o777 == 0o600
    assert not list(tmp_path.glob("*.new"))

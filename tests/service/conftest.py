import os

import psutil
import pytest


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    """For crawls in the test's own process, which must leave no process behind."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("CRAWLERY_")]:
        monkeypatch.delenv(name)
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before

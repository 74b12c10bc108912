"""This fails if kombu changes the undocumented behaviour that we rely on."""

from pathlib import Path

import pytest
from kombu import Connection
from kombu.transport import virtual

from crawler.runtime.broker.config import connection_config
from crawler.runtime.settings import Settings
from tasks.kombu_internals import disable_message_restore


@pytest.mark.parametrize(("is_disabled", "restored"), [(False, 1), (True, 0)])
def test_closing_a_connection_restores_its_messages_unless_that_is_disabled(
    redis_server, monkeypatch, is_disabled, restored
):
    # This puts kombu's own value back after the test.
    monkeypatch.setattr(virtual.QoS, "restore_at_shutdown", virtual.QoS.restore_at_shutdown)
    if is_disabled:
        disable_message_restore()
    config = connection_config(Settings(Path("state"), redis=redis_server.url))
    with Connection(config["broker_url"], transport_options=config["broker_transport_options"]) as connection:
        queue = connection.SimpleQueue("pages")
        queue.put("page")
        assert queue.get_nowait().payload == "page"
        assert redis_server.client.llen("pages") == 0
    assert redis_server.client.llen("pages") == restored

import errno
import json
import logging

import amqp
import pytest
import redis
from kombu import Message

from crawler import Request
from crawler.engine.page_context import working_on
from crawler.model.queued_request import PageTask
from crawler.runtime.logs import log_to_stderr
from crawler.spiders.loading import load_spider
from crawler.testing import page


@pytest.fixture(autouse=True)
def _logging_as_it_was(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    loggers = [logging.getLogger(name) for name in (None, "crawler", "tasks")]
    levels = [logger.level for logger in loggers]
    yield
    for logger, level in zip(loggers, levels, strict=True):
        logger.setLevel(level)


class ResetChannel:
    no_ack_consumers = None

    def basic_ack(self, *_, **__):
        raise ConnectionResetError(104, "Connection reset by peer")


def test_a_broker_that_goes_during_an_acknowledgement_is_one_line(capsys):
    log_to_stderr("warning", as_json=False)
    Message(channel=ResetChannel()).ack_log_error(logging.getLogger("celery.worker.request"), (OSError,))
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("warning: A connection was lost: [Errno 104] Connection reset by peer")


@pytest.mark.parametrize(
    "error",
    [
        OSError("Server unexpectedly closed connection"),
        amqp.RecoverableConnectionError(),
        redis.TimeoutError(),
    ],
)
def test_each_clients_word_for_a_lost_connection_is_one_line(capsys, error):
    log_to_stderr("warning", as_json=False)
    logging.getLogger("kombu.asynchronous.timer").error("Error in timer", exc_info=error)
    (line,) = capsys.readouterr().err.splitlines()
    assert "A connection was lost" in line


@pytest.mark.parametrize(
    ("logger", "error"),
    [
        ("celery.app.trace", KeyError()),
        ("celery.app.trace", redis.ResponseError("WRONGTYPE")),
        ("celery.worker", OSError(errno.EMFILE, "Too many open files")),
        ("my_spider", ConnectionResetError()),
    ],
)
def test_other_errors_keep_their_traceback(capsys, logger, error):
    log_to_stderr("warning", as_json=False)
    try:
        raise error
    except type(error):
        logging.getLogger(logger).exception("It broke")
    assert "Traceback" in capsys.readouterr().err


@pytest.mark.parametrize("logger", ["logging", "logging.getLogger(__name__)", "logging.getLogger('shop')"])
@pytest.mark.parametrize(("level", "shown"), [("warning", "w"), ("info", "iw"), ("debug", "diw")])
def test_a_spiders_lines_follow_the_level_and_name_their_page(capsys, tmp_path, logger, level, shown):
    calls = "; ".join(f"{logger}.{method}('{method[0]}')" for method in ("debug", "info", "warning"))
    (tmp_path / "shop.py").write_text(f"import logging\ndef parse(page): {calls}")
    log_to_stderr(level, as_json=True)
    with working_on("shop", PageTask("token", "run", 1, "https://example.com/")):
        load_spider(tmp_path / "shop.py").parse(Request("https://example.com/"), page(""))
    lines = map(json.loads, capsys.readouterr().err.splitlines())
    assert [(line["message"], line["crawl"], line["url"]) for line in lines] == [
        (message, "shop", "https://example.com/") for message in shown
    ]


def test_a_library_shows_only_warnings_unless_its_own_level_is_set(capsys):
    log_to_stderr("debug", as_json=True)
    logging.getLogger("chosen_library").setLevel(logging.INFO)
    logging.getLogger("some_library").info("hidden")
    logging.getLogger("some_library").warning("a warning")
    logging.getLogger("chosen_library.part").info("asked for")
    lines = map(json.loads, capsys.readouterr().err.splitlines())
    assert [line["message"] for line in lines] == ["a warning", "asked for"]

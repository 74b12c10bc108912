from crawler.runtime.settings import SETTING_VARIABLES, Settings


def test_a_suggested_command_repeats_the_flags_that_find_the_crawl_but_no_password(monkeypatch):
    for variable in SETTING_VARIABLES.values():
        monkeypatch.delenv(variable, raising=False)
    assert Settings.resolve().command("wait", "a") == "crawlery wait a"
    settings = Settings.resolve(state="/my crawls", redis="redis://:hunter2@redis.test", project="shop")
    assert settings.command("worker") == "crawlery worker --state '/my crawls' --redis URL --project shop"
    for variable, value in settings.environment().items():
        monkeypatch.setenv(variable, value)
    assert settings.command("worker") == "crawlery worker"


def test_a_suggested_command_names_the_store_and_the_broker(monkeypatch):
    for variable in SETTING_VARIABLES.values():
        monkeypatch.delenv(variable, raising=False)
    settings = Settings.resolve(store="postgresql://me:hunter2@db.test/x", broker="amqp://me:pw@mq.test")
    assert settings.command("worker") == "crawlery worker --store URL --broker URL"
    assert Settings.resolve(store="/my items.db").command("runs") == "crawlery runs --store '/my items.db'"
    monkeypatch.setenv("CRAWLERY_STORE_URL", "relative.db")
    assert Settings.resolve().command("runs") == "crawlery runs"

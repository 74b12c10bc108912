from crawler.cluster.settings import SETTING_VARIABLES, Settings


def test_a_suggested_command_repeats_the_flags_that_find_the_crawl_but_no_password(monkeypatch):
    for variable in SETTING_VARIABLES.values():
        monkeypatch.delenv(variable, raising=False)
    assert Settings.resolve().command("wait", "a") == "crawlery wait a"
    settings = Settings.resolve(state="/my crawls", redis="redis://:hunter2@redis.test", project="shop")
    assert settings.command("worker") == "crawlery worker --state '/my crawls' --redis URL --project shop"
    for variable, value in settings.environment().items():
        monkeypatch.setenv(variable, value)
    assert settings.command("worker") == "crawlery worker"

import pytest


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--workers", -1, "--workers is -1, but must be at least 0"),
        ("--concurrency", 0, "--concurrency is 0, but must be at least 1"),
        ("--task-rate", "nan", "--task-rate is nan, but must be a number"),
        ("--max-memory-mb", 99, "--max-memory-mb is 99, but must be at least 100"),
        ("--log-level", "loud", "must be one of: debug, info, warning, error"),
        ("--spiders", "missing", "--spiders is missing, which is not a folder"),
    ],
)
def test_a_bad_worker_flag_is_refused_with_the_reason(shell, flag, value, message):
    assert message in shell.run("worker", flag, value, code=2).stderr

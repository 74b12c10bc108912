from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from crawler.errors import UsageError
from crawler.service.cron import next_time


def due_times(cron, zone, start, hours, lateness):
    """As a worker finds them that starts each run this many seconds late."""
    moment = begin = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone)).timestamp()
    found = []
    while (due := next_time(cron, zone, moment)) < begin + 3600 * hours:
        found.append(datetime.fromtimestamp(due, ZoneInfo(zone)).strftime("%d %H:%M %z"))
        moment = due + lateness
    return found


@pytest.mark.parametrize("lateness", [0, 0.4, 2400])
def test_each_change_of_the_clocks_gives_one_run(lateness):
    spring = due_times("30 1 * * *", "Europe/Lisbon", "2027-03-27", 70, lateness)
    assert spring == ["27 01:30 +0000", "28 02:00 +0100", "29 01:30 +0100"]
    autumn = due_times("30 1 * * *", "Europe/Lisbon", "2027-10-30", 70, lateness)
    assert autumn == ["30 01:30 +0100", "31 01:30 +0100", "01 01:30 +0000"]


@pytest.mark.parametrize("zone", ["America/New_York", "America/Santiago", "Australia/Lord_Howe"])
@pytest.mark.parametrize("cron", ["0 0 * * *", "15 2 * * *", "45 1 * * *", "30 23 * * *"])
def test_a_daily_schedule_gives_365_runs_in_a_year(zone, cron):
    assert len(due_times(cron, zone, "2027-01-01 12:00", 365 * 24, 1800)) == 365


def test_an_hourly_schedule_goes_by_real_hours_when_the_clocks_change():
    assert len(due_times("@hourly", "Europe/Lisbon", "2027-10-30 22:30", 6, 1)) == 6


@pytest.mark.parametrize(
    ("cron", "zone", "words"),
    [
        ("0 3 * *", "UTC", "a minute, an hour"),
        ("* * * * * *", "UTC", "a minute, an hour"),
        ("0 25 * * *", "UTC", "bad hour"),
        ("0 0 31 2 *", "UTC", "bad day-of-month"),
        ("0 3 * * *", "lisbon", 'did you mean "Europe/Lisbon"'),
        ("0 3 * * *", "../etc/passwd", "a name like"),
    ],
)
def test_a_mistake_is_named(cron, zone, words):
    with pytest.raises(UsageError, match=words):
        next_time(cron, zone, 0)


def test_a_schedule_that_lists_every_minute_and_hour_is_read_whole():
    cron = f"{','.join(map(str, range(60)))} {','.join(map(str, range(23)))} * * *"
    eleven_at_night = 23 * 3600
    assert len(cron) > 200 and next_time(cron, "UTC", eleven_at_night) == 24 * 3600


@pytest.mark.parametrize(("cron", "zone"), [("1," * 5000 + "1 * * * *", "UTC"), ("@daily", "x" * 5000)])
def test_a_schedule_or_a_time_zone_that_is_far_too_long_is_refused(cron, zone):
    with pytest.raises(UsageError, match="characters"):
        next_time(cron, zone, 0)

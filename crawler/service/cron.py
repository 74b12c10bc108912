"""When a schedule is next due."""

from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from crawler.errors import UsageError, require_extra, suggestion

_NAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
# This leaves room to list every minute, hour, day and month.
_LONGEST_CRON, _LONGEST_ZONE = 1000, 100
_FORM = 'it must be a minute, an hour, a day, a month and a weekday in quotes, like "0 3 * * *"'


def next_time(cron: str, timezone: str, after: float) -> float:
    """A time that the clocks skip is due right after they change. One that they repeat is due only once."""
    require_extra("server", "cronsim", "A schedule")
    from cronsim import CronSim, CronSimError

    if len(cron) > _LONGEST_CRON:
        raise UsageError(f"the schedule has {len(cron):,} characters, but may have {_LONGEST_CRON:,}")
    # With a sixth field, for seconds, cronsim would not allow for changes of the clocks.
    if len((expression := _NAMES.get(cron, cron)).split()) != 5:
        raise UsageError(f'the schedule is "{cron}", but {_FORM}')
    try:
        times = CronSim(expression, datetime.fromtimestamp(after, zone_named(timezone)))
    except CronSimError as error:
        raise UsageError(f'the schedule "{cron}" has a {str(error).lower()}; {_FORM}') from None
    # Within the hour that is repeated, cronsim may give a time of that hour's first pass.
    if not (due := next((time for time in times if time.timestamp() > after), None)):
        raise UsageError(f'the schedule "{cron}" is never due')
    return due.timestamp()


def zone_named(name: str) -> ZoneInfo:
    if len(name) > _LONGEST_ZONE:
        raise UsageError(f"--timezone has {len(name):,} characters, but must be a name like Europe/Lisbon")
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = available_timezones()
        cities = {zone.rpartition("/")[2].lower(): zone for zone in sorted(zones)}
        hint = suggestion(cities.get(name.rpartition("/")[2].lower(), name), zones)
        raise UsageError(f'--timezone is "{name}", but must be a name like Europe/Lisbon{hint}') from None

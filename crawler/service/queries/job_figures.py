"""What a status says about outputs and schedules. docs/python.md explains each field."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OutputStatus:
    # It has no password or token.
    output: str
    kind: str
    runs_behind: int
    items_behind: int
    why_behind: str | None
    failing_seconds: float | None


@dataclass(frozen=True)
class ScheduleStatus:
    name: str
    cron: str
    timezone: str
    keep: int | None
    # Times are in ISO 8601, in the schedule's time zone.
    next_run_at: str
    why_late: str | None
    last_run: int | None
    last_run_at: str | None
    last_run_state: str | None

"""A crawl's schedule and outputs, as `status` and `schedule` print them."""

from collections.abc import Iterable, Iterator

from crawler.service.queries.job_figures import OutputStatus, ScheduleStatus
from crawler.wording import format_duration, one_line, pluralize


def shown_time(iso_time: str) -> str:
    return iso_time[:16].replace("T", " ")


def schedule_lines(schedule: ScheduleStatus) -> Iterator[str]:
    keep = f" It keeps {pluralize(schedule.keep, 'run')}." if schedule.keep else ""
    due = shown_time(schedule.next_run_at)
    yield f'Schedule: "{schedule.cron}" in {schedule.timezone}, next due at {due}.{keep}'
    if schedule.why_late:
        yield f"  It is late: {one_line(schedule.why_late)}"


def output_lines(outputs: Iterable[OutputStatus]) -> Iterator[str]:
    return (f"Output: {output_state(one)}" for one in outputs)


def output_state(output: OutputStatus) -> str:
    amounts = {"run": output.runs_behind, "item": output.items_behind}
    behind = " and ".join(pluralize(count, noun) for noun, count in amounts.items() if count)
    states = [f"behind by {behind}"] if behind else []
    if output.failing_seconds is not None:
        states.append(f"failing for {format_duration(output.failing_seconds)}")
    why = f": {one_line(output.why_behind)}" if output.why_behind else ""
    return f"{output.output}, {', '.join(states) or 'up to date'}{why}"

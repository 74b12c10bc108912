"""Making the page of a report."""

from markupsafe import Markup

from crawler.model.health import Health
from crawler.report.overview import Overview
from crawler.report.templating import BASE_STYLE, make_environment


def render_report(
    name: str, number: int, run: Overview, failed_command: str, health: Health | None = None
) -> str:
    """`failed_command` is the command that lists all of the run's failures."""
    template = make_environment().get_template("report.html")
    return template.render(
        name=name,
        number=number,
        run=run,
        failed_command=failed_command,
        health=health,
        style=Markup(BASE_STYLE),
    )

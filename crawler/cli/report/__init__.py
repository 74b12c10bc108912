"""A run's report: one HTML page that loads nothing and runs no script."""

from crawler.cli.report.page import report_page

__all__ = ["report_page"]

"""Exports a run's results to a file, a folder or a stream. `formats.py` has the table of formats."""

from crawler.export.by_type import is_by_type
from crawler.export.exporter import check_output, export, export_run, is_folder, is_warc

__all__ = ["check_output", "export", "export_run", "is_by_type", "is_folder", "is_warc"]

"""A folder with a file for each page's content. Start at `pages.py`."""

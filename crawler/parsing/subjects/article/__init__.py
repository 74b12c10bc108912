"""Reading the one article that a page holds. Start at `reading.py`."""

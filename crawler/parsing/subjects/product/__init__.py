"""Reading the one product that a page offers. Start at `reading.py`."""

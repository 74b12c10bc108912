"""Reading numbers, prices, dates and yes or no as a reader of the page would. Start at `readers.py`."""

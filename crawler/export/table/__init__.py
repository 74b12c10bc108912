"""A table in the user's own database, which is kept equal to a run. Start at `sync.py`."""

"""The life of a page, which starts in pipeline.py, and what a worker does beside it."""

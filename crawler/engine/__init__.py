"""The life of a page, which starts in pipeline.py, and a worker's background loops."""

"""The Celery side of Crawlery."""

"""The broker, which carries one Celery message for each page to the workers."""

"""The dedicated worker that runs a Scrapy spider. Start reading at work.py."""

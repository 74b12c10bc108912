"""The spider behind Firecrawl's protocol. Its items are documents, so a job is an ordinary crawl."""

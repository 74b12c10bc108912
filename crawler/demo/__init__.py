"""The sample site that `crawlery demo` serves and crawls."""

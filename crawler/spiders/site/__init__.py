"""The built-in spider, which crawls a whole site."""

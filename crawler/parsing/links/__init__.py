"""Finding the URLs that a page or a style sheet refers to."""

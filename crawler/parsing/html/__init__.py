"""Building a tree from HTML within limits, and selecting from it."""

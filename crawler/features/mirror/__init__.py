"""A copy of a site that works from disk, written from a run's archive."""

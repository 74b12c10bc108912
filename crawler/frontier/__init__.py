"""The frontier: which requests a run has seen, which are waiting, and which may be fetched next."""

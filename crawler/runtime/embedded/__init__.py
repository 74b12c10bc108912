"""The embedded Redis, which runs in the state folder when no --redis is given."""

"""Starting worker processes, and replacing those that die, stall or grow too large."""

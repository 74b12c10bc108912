"""What the console's screens show and do. No screen waits for a pass over a whole run; see background.py."""

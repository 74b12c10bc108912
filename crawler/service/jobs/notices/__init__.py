"""When a notice is sent, and what it says. Start at `sender.py`."""

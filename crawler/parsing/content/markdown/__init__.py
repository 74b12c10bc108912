"""Converting markup to Markdown or plain text. Start at `conversion.py`."""

"""The queries behind the console's screens. Each reads only a small part of a run at a time."""

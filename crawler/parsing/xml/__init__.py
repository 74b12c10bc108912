"""Reading XML, even if it is broken."""

"""The result store and what is made from it."""

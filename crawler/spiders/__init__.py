"""The kinds of spider (the built-in one, Python files and TOML specs), and lists of seeds."""

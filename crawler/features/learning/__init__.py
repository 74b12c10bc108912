"""Writing a spec from examples, and mending it after a site has changed. `search` serves both."""

"""--audit: checking all that a site's pages refer to, and finding which pages refer to what is broken."""

"""What a page says: its main content as text or Markdown, and its metadata."""

"""Reading PDF, Word, Excel and PowerPoint files for --documents. Start at `formats.py`.

Each reader gives HTML, which is then converted like a page, so that a document's text stays text in Markdown.
"""

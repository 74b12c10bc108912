"""The archive of responses, and what it makes possible: cheap recrawls, reparsing, changes and WARC."""

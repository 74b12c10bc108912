"""The downloader for --http2, which needs the "http2" extra."""

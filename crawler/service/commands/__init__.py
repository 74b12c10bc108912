"""What changes a crawl or writes a file. Each function takes the `Cluster` first, if it needs one."""

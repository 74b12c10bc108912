"""What a worker process does around the pipeline: its heartbeat, the drain, and surviving crashes."""

"""What only reads. Each function takes the `Cluster` first, if it needs one, and returns dataclasses."""

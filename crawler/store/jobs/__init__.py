"""What the store keeps about schedules and deliveries. service/jobs/ does the work."""

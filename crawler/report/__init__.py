"""A run's report: one HTML page that loads nothing and runs no script. The console shares its parts."""

"""Repairing a spider's selectors, from the last healthy run's values and a later run's pages."""

"""Finding the simplest stable selector that gives the wanted values on some pages."""

"""Geochemistry tables, wide or long, as results in ppm."""

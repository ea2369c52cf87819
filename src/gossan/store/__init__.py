"""Tiles, fingerprints and releases."""

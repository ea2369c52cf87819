"""Mineral occurrences: tables whose cells list minerals and rocks in free text."""

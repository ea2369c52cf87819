"""Deposit types from lists of minerals and rocks. Start at `classifier.py`."""

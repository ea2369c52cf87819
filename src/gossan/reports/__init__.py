"""Figures and HTML. Every page is one file that works offline."""

"""Commands that keep a project running."""

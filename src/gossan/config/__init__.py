"""The project file. This package checks its shape; the tasks resolve the names and paths in it."""

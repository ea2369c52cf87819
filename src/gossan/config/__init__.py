"""The project file. This package checks its shape; the stages resolve the names and paths in it."""

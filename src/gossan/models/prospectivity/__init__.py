"""Models that rank ground for deposits. `composition.make_model` builds any of them by name."""

"""Settings for running unattended."""

from gossan.config.files import Settings


class Operations(Settings):
    """The keys of a project that say when it runs and who hears of it. None of them changes a result."""

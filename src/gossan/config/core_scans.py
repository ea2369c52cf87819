"""Settings of a `core_scans` source."""

from typing import Literal

from gossan.config.files import Settings


class CoreScans(Settings):
    kind: Literal["core_scans"]

"""Settings of a `drillholes` source."""

from typing import Literal

from gossan.config.files import Settings


class DrillholeTables(Settings):
    kind: Literal["drillholes"]

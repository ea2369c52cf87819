"""Settings of a `hole_summaries` source."""

from collections.abc import Iterator
from typing import Literal

from gossan.config.files import Limits, Name, Names, Reference, Settings


class HoleSummaries(Settings):
    kind: Literal["hole_summaries"]
    drillholes: Name
    derive: Names | None = None
    gate: Limits = Limits()

    def references(self) -> Iterator[Reference]:
        yield Reference("sources", self.drillholes, "drillholes")

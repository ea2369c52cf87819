"""Settings of a `hole_summaries` source."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from gossan.config.files import Limits, Metres, Name, Names, Reference, Settings


class HoleSummaries(Settings):
    kind: Literal["hole_summaries"]
    drillholes: Name
    core_grades: Name | None = None
    elements: Names | None = None
    intercept: float = Field(10, ge=0.1, le=1000)  # metres
    cover: Names = []  # the logged codes that are not basement
    rocks: Names = []  # those whose share of each hole is wanted
    targeted: bool = True
    exclusion: Metres = 2000
    radius: Metres | None = None
    derive: Names | None = None
    gate: Limits = Limits()

    def references(self) -> Iterator[Reference]:
        yield Reference("sources", self.drillholes, "drillholes")
        if self.core_grades:
            yield Reference("core_grades", self.core_grades)

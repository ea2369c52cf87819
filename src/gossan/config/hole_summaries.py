"""Settings of a `hole_summaries` source."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from gossan.config.files import Limits, Metres, Name, Names, Reference, Settings


class HoleSummaries(Settings):
    """What each hole found, as layers. See [Drillholes](drillholes.md#layers-in-the-cube)."""

    kind: Literal["hole_summaries"]
    drillholes: Name
    """The source whose holes are summarised."""
    core_grades: Name | None = None
    """A job whose predictions are summarised too."""
    elements: Names | None = None
    """Summarises only these."""
    intercept: float = Field(10, ge=0.1, le=1000)
    """The length of a hole's best intercept, in metres."""
    cover: Names = []
    """The logged codes that are not basement. They give the depth to it."""
    rocks: Names = []
    """Logged codes whose share of each hole is wanted."""
    targeted: bool = True
    """Whether holes were drilled on what was already known, so that a cell's own are no evidence."""
    exclusion: Metres = 2000
    """Metres within which a targeted hole is no evidence."""
    radius: Metres | None = None
    """How far a hole informs the grid, in metres. Default: from the spacing of the clusters of holes."""
    derive: Names | None = None
    """No derived layer suits this source yet."""
    gate: Limits = Limits()
    """The limits of its layers."""

    def references(self) -> Iterator[Reference]:
        yield Reference("sources", self.drillholes, "drillholes")
        if self.core_grades:
            yield Reference("core_grades", self.core_grades)

"""Settings that say which releases wait for a person, and how long old ones are kept."""

from typing import Literal

from pydantic import Field

from gossan.config.files import Settings, Share


class Releasing(Settings):
    """When a release is [held](updates.md#held-releases), and how long old ones are kept."""

    hold: Literal["drift", "always", "never"] = "drift"
    """`always` makes every release wait, with exit status 0. `never` only reports drift."""
    max_rescale: float = Field(default=3.0, gt=1)
    """Held if a layer's values change by more than this factor over a quarter of its cells, or a hundredfold over 0.5%
    of them, or if it states other units. It covers holes' assays and lengths too. Feet to metres is 3.28."""
    max_shrink: Share = 0.2
    """Held if a table loses more than this share of its usable rows, or an element of its holes."""
    max_coverage_lost: Share = 0.1
    """Held if a layer, or the area, loses more than this share of its cells."""
    max_percentile_moved: float = Field(default=15.0, ge=0)
    """Held if the average cell moves by more percentiles than this, with no new files, rows, ground or deposits."""
    keep: int = Field(default=3, ge=1)
    """How many of the newest releases `prune` spares."""
    grace_days: float = Field(default=7.0, ge=0, le=36_500)
    """It also spares any that was made, or was the latest, within these days."""

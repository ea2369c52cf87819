"""Settings that say which releases wait for a person, and how long old ones are kept."""

from typing import Literal

from pydantic import Field

from gossan.config.files import Settings, Share


class Releasing(Settings):
    hold: Literal["drift", "always", "never"] = "drift"
    max_rescale: float = Field(default=3.0, gt=1)  # feet to metres is 3.28
    max_shrink: Share = 0.2
    max_coverage_lost: Share = 0.1
    max_percentile_moved: float = Field(default=15.0, ge=0)
    keep: int = Field(default=3, ge=1)
    grace_days: float = Field(default=7.0, ge=0, le=36_500)

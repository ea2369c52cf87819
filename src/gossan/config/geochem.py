"""Settings of a geochemistry source."""

from __future__ import annotations

from typing import Literal

from gossan.config.files import Metres, Rows


class Geochem(Rows):
    kind: Literal["geochem"]
    unit: str | None = None
    radius: Metres | None = None

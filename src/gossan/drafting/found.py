"""What is known of a file, and what a draft will say of it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyproj import CRS

Bounds = tuple[float, float, float, float]


@dataclass
class Found:
    path: str
    role: str = "source"  # or "down hole", "deposits", "area", or the part that a drillhole table plays
    settings: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # by key of `settings`
    crs: CRS | None = None
    bounds: Bounds | None = None
    pixel: float | None = None  # metres

    def guess(self, key: str, value: Any, note: str) -> None:
        self.settings[key], self.notes[key] = value, note

    def named(self, pattern: str) -> bool:
        words = re.findall(r"[^\W_]+", Path(self.path).name.casefold())
        return any(re.fullmatch(pattern, word) for word in words)

"""What is known of a file, and what a draft will say of it."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyproj import CRS

from gossan.datasets.tables import Table

Bounds = tuple[float, float, float, float]
LEFT_OUT = "left out"


@dataclass(eq=False)
class Found:
    path: str
    role: str = "source"  # or "down hole", "deposits", "area", "ground", LEFT_OUT, or a drillhole table's part
    settings: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # by key of `settings`
    crs: CRS | None = None
    bounds: Bounds | None = None
    pixel: float | None = None  # metres
    is_map: bool = False  # polygons that fill most of their outline
    table: Table | None = None
    reason: str = ""  # why it is left out

    def guess(self, key: str, value: Any, note: str) -> None:
        self.settings[key], self.notes[key] = value, note

    def leave_out(self, reason: str) -> None:
        self.role = LEFT_OUT
        self.reason = reason

    def named(self, pattern: str) -> bool:
        words = re.findall(r"[^\W_]+", Path(self.path).name.casefold())
        return any(re.fullmatch(pattern, word) for word in words)

    @property
    def in_degrees(self) -> bool:
        return self.crs.is_geographic if self.crs else max(map(abs, self.bounds or [0])) <= 360

    @property
    def layout(self) -> Hashable:
        """Equal for files that one entry of a project file could read."""
        headers = frozenset(map(str.casefold, self.table.headers.values())) if self.table else None
        return self.role, repr(self.settings), headers, self.crs and self.crs.name, self.pixel and f"{self.pixel:.2g}"

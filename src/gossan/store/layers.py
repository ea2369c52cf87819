"""The variables of a release's cube."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter

from gossan.store.release import CUBE

Role = Literal["field", "gridded", "proximity", "classes", "derived", "auxiliary"]
OPTIONAL_ATTRIBUTES = ("units", "quantity", "classes", "derivation", "class_codes")


@dataclass(frozen=True)
class Layer:
    """One variable of the cube. Its role decides which features are made from it."""

    name: str
    source: str
    file: str
    description: str
    role: Role
    units: str | None = None
    quantity: str | None = None
    classes: list[str] | None = None  # the names of its units
    derivation: str | None = None  # the name under `derive` that made it
    class_codes: list[float] | None = None  # of each of `classes`, in a raster. Other units are numbered from 0.

    @classmethod
    def described(cls, name: str, attributes: dict[str, Any]) -> "Layer":
        """As a published cube describes it."""
        optional = map(attributes.get, OPTIONAL_ATTRIBUTES)
        return cls(name, attributes["source"], "", attributes["long_name"], attributes["role"], *optional)

    @property
    def array(self) -> str:
        return f"{CUBE}/{self.name}"

    @property
    def is_evidence(self) -> bool:
        return self.role != "auxiliary"

    @property
    def attributes(self) -> dict[str, Any]:
        stated = {key: value for key in OPTIONAL_ATTRIBUTES if (value := getattr(self, key))}
        return {"long_name": self.description, "source": self.source, "role": self.role, **stated}

    @property
    def names_by_code(self) -> dict[float, str]:
        names = self.classes or []
        return dict(zip(self.class_codes or range(len(names)), names, strict=True))

    def unit_name(self, code: float) -> str:
        """A unit with no name goes by its code."""
        return self.names_by_code.get(float(code)) or str(np.float32(code)).removesuffix(".0")

    def unit_code(self, unit: str) -> float:
        """The code of a unit that is given by its name, or by its code in a raster. NaN matches no cell."""
        if self.classes and unit in self.classes:
            place = self.classes.index(unit)
            return self.class_codes[place] if self.class_codes else place
        if self.classes and not self.class_codes:
            return math.nan  # Gossan's own codes change with the map
        try:
            return float(unit)
        except ValueError:
            return math.nan

    def preferred_name(self, unit: str) -> str:
        """A unit's name, where it is given by its code."""
        return self.names_by_code.get(self.unit_code(unit), unit)


LAYERS = TypeAdapter(list[Layer])

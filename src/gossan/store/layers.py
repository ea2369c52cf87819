"""The variables of a release's cube."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import TypeAdapter

from gossan.store.release import CUBE

Role = Literal["field", "gridded", "proximity", "classes", "derived", "auxiliary"]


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
    classes: list[str] | None = None  # names by code, where the codes are Gossan's own
    derivation: str | None = None  # the name under `derive` that made it

    @property
    def array(self) -> str:
        return f"{CUBE}/{self.name}"

    @property
    def is_evidence(self) -> bool:
        return self.role != "auxiliary"

    @property
    def attributes(self) -> dict[str, Any]:
        known = {"units": self.units, "quantity": self.quantity, "classes": self.classes, "derivation": self.derivation}
        stated = {key: value for key, value in known.items() if value}
        return {"long_name": self.description, "source": self.source, "role": self.role, **stated}


LAYERS = TypeAdapter(list[Layer])

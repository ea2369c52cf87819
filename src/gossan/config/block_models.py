"""Settings of a `block_models` job."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, FiniteFloat, Tag, model_validator

from gossan.config.files import File, GapCodes, Metres, Name, Names, Reference, Settings, Text

OTHER_ROCKS = "other"
SURFACES = ("collars", "none")
SETTINGS = {"auto": {"trees"}, "mlp": {"layers", "epochs", "batch", "learning_rate", "patience"}}


def _plausible(density: float) -> float:
    if not 0.5 <= density <= 10:
        raise ValueError("is not a rock's density. Give tonnes per cubic metre, such as 2.7")
    return density


def _ordered(extent: tuple[float, ...]) -> tuple[float, ...]:
    if len(extent) != 6 or any(low >= high for low, high in zip(extent[:3], extent[3:], strict=True)):
        raise ValueError("must be [xmin, ymin, zmin, xmax, ymax, zmax], with each minimum below its maximum")
    return extent


def _as_sides(size: Any) -> Any:
    return size if isinstance(size, list | tuple) else [size] * 3


def _as_densities(density: Any) -> Any:
    return density if isinstance(density, dict) else {OTHER_ROCKS: density}


def _as_surface(surface: Any) -> Any:
    if isinstance(surface, str):
        return surface.lower() if surface.lower() in SURFACES else {"path": surface}
    return surface


class Elevation(File):
    nodata: GapCodes | None = None


class Model(Settings):
    name: Literal["auto", "mlp"] = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    trees: Annotated[int, Field(ge=10, le=5000)] | None = None
    layers: Annotated[tuple[Annotated[int, Field(ge=1, le=512)], ...], Field(min_length=1, max_length=8)] | None = None
    epochs: Annotated[int, Field(ge=1, le=10_000)] | None = None
    batch: Annotated[int, Field(ge=2, le=65_536)] | None = None
    learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    patience: Annotated[int, Field(ge=1)] | None = None

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude={"name"}, exclude_none=True)

    @model_validator(mode="after")
    def _own_settings(self) -> Self:
        if foreign := sorted(self.given.keys() - {"seed"} - SETTINGS[self.name]):
            raise ValueError(f"has '{foreign[0]}', which is not a setting of {self.name}. Leave it out")
        return self


Surface = Annotated[
    Annotated[Literal["collars", "none"], Tag("word")] | Annotated[Elevation, Tag("file")],
    Discriminator(lambda surface: "word" if isinstance(surface, str) else "file"),
    BeforeValidator(_as_surface),
]


class BlockModel(Settings):
    drillholes: Name
    size: Annotated[tuple[Metres, Metres, Metres], BeforeValidator(_as_sides)]
    density: Annotated[dict[Text, Annotated[float, AfterValidator(_plausible)]], BeforeValidator(_as_densities)]
    extent: Annotated[tuple[FiniteFloat, ...], AfterValidator(_ordered)] | None = None
    surface: Surface = "collars"
    model: Annotated[Model, BeforeValidator(lambda name: {"name": name} if isinstance(name, str) else name)] = Model()
    grades: Names | None = None
    composite: Annotated[float, Field(ge=0.1, le=100)] | None = None
    folds: Annotated[int, Field(ge=3, le=50)] = 5
    distances: Annotated[list[Metres], Field(min_length=1, max_length=8)] = [25, 50, 100, 200]
    exports: list[Literal["csv", "vtk"]] = ["csv", "vtk"]

    def references(self) -> Iterator[Reference]:
        yield Reference("sources", self.drillholes, "drillholes")

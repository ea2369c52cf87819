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


def _as_model(model: Any) -> Any:
    return {"name": model} if isinstance(model, str) else model


def _as_surface(surface: Any) -> Any:
    if isinstance(surface, str):
        return surface.lower() if surface.lower() in SURFACES else {"path": surface}
    return surface


class Elevation(File):
    """A raster of the ground's elevation, in metres. The collars stand in where it has no value."""

    nodata: GapCodes | None = None
    """More gap codes, as for a raster source."""


class RockModel(Settings):
    name: Literal["auto", "mlp"] = "auto"
    """`auto` is trees of planes, which learn their own settings. `mlp` is the published network."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Of the model and of its folds."""
    trees: Annotated[int, Field(ge=10, le=5000)] | None = None
    """For `auto`. Default: 300."""
    layers: Annotated[tuple[Annotated[int, Field(ge=1, le=512)], ...], Field(min_length=1, max_length=8)] | None = None
    """For `mlp`: units in each tanh layer. Default: 20, 15 and 10."""
    epochs: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """For `mlp`: the most, each of up to 100 batches. Default: 60."""
    batch: Annotated[int, Field(ge=2, le=65_536)] | None = None
    """For `mlp`. Default: 64."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    """For `mlp`. Default: 0.003."""
    patience: Annotated[int, Field(ge=1)] | None = None
    """For `mlp`: epochs without gain in held-out holes before it stops. Default: 8."""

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
    """Rock types, grades and tonnage between drillholes. See [Block models](block-models.md)."""

    drillholes: Name
    """A `drillholes` source with lithology."""
    size: Annotated[tuple[Metres, Metres, Metres], BeforeValidator(_as_sides)]
    """A block's metres along x, y and z, or one number for a cube."""
    density: Annotated[dict[Text, Annotated[float, AfterValidator(_plausible)]], BeforeValidator(_as_densities)]
    """Tonnes per cubic metre: one number, or one for each rock type, with `other` for the rest."""
    extent: Annotated[tuple[FiniteFloat, ...], AfterValidator(_ordered)] | None = None
    """`[xmin, ymin, zmin, xmax, ymax, zmax]`, extended to whole blocks. Default: around the logged drilling."""
    surface: Surface = "collars"
    """Blocks above it are air. An elevation raster is given by its path."""
    model: Annotated[RockModel, BeforeValidator(_as_model)] = RockModel()
    """A model's name, or its name and settings."""
    grades: Names | None = None
    """Elements to estimate. Default: up to four, the usual commodities first."""
    composite: Annotated[float, Field(ge=0.1, le=100)] | None = None
    """Metres in a composite. Default: 2 to 10, by the length of the logs."""
    folds: Annotated[int, Field(ge=3, le=50)] = 5
    """Into which whole holes are dealt for validation."""
    distances: Annotated[list[Metres], Field(min_length=1, max_length=8)] = [25, 50, 100, 200]
    """Metres from drilling at which tonnage is split."""
    exports: list[Literal["csv", "vtk"]] = ["csv", "vtk"]
    """Files for mine software."""

    def references(self) -> Iterator[Reference]:
        yield Reference("sources", self.drillholes, "drillholes")

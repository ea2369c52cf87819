"""The project file. This module checks its shape; the stages resolve the names and paths in it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    field_validator,
    model_validator,
)
from ruamel.yaml import YAML, YAMLError

from gossan.errors import InputError, suggestion


def _usable_as_folder(name: str) -> str:
    if not re.fullmatch(r"\w([\w\-. ]{0,78}\w)?", name):
        raise ValueError("cannot name a folder. Use up to 80 letters, digits, '_' and '-'")
    return name


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_text(value: Any) -> Any:
    return value if isinstance(value, dict | list) else str(value)


Name = Annotated[str, AfterValidator(_usable_as_folder)]
Text = Annotated[str, BeforeValidator(_as_text)]
GapCodes = Annotated[list[float], BeforeValidator(_listed)]
Share = Annotated[float, Field(ge=0, le=1)]
Metres = Annotated[PositiveFloat, Field(allow_inf_nan=False)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise ValueError(f"has an unknown key '{key}'. {suggestion(str(key), cls.model_fields)}")
        return {key: value for key, value in data.items() if value is not None}


class Limits(Settings):
    """What a source's gates accept."""

    max_quarantined: Share = 0.1
    min_coverage: Share = 0.0


class File(Settings):
    path: str = Field(min_length=1)
    crs: str | None = None


class Rows(File):
    """A table, or a vector file."""

    x: str | None = None
    y: str | None = None
    where: dict[str, Annotated[list[Text], BeforeValidator(_listed)]] = {}
    layer: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    gate: Limits = Limits()


class Raster(File):
    kind: Literal["raster"]
    nodata: GapCodes | None = None
    categorical: bool = False
    quantity: str | None = None
    gate: Limits = Limits()


class Shapes(Rows):
    reach: Metres | None = None


class Lines(Shapes):
    kind: Literal["lines"]


class Points(Shapes):
    kind: Literal["points"]


class Polygons(Shapes):
    kind: Literal["polygons"]
    column: str | None = None
    elsewhere: Literal["unmapped", "absent"] | None = None


class Geochem(Rows):
    kind: Literal["geochem"]
    unit: str | None = None
    radius: Metres | None = None


Source = Annotated[Raster | Lines | Points | Polygons | Geochem, Field(discriminator="kind")]


class AreaFile(Rows):
    nodata: GapCodes | None = None


class GridSettings(Settings):
    crs: str
    cell: Metres
    area: tuple[float, float, float, float] | AreaFile
    tile: int = Field(512, ge=32, le=2048, multiple_of=16)

    @field_validator("area", mode="before")
    @classmethod
    def _file_or_box(cls, area: Any) -> Any:
        if isinstance(area, str | dict):
            return AreaFile.model_validate(area if isinstance(area, dict) else {"path": area})
        numbers = isinstance(area, list) and len(area) == 4 and all(isinstance(n, int | float) for n in area)
        if not (numbers and -1e9 < area[0] < area[2] < 1e9 and -1e9 < area[1] < area[3] < 1e9):
            raise ValueError("is neither a file nor a box. Give a path, or [xmin, ymin, xmax, ymax]")
        return area


class Regions(Rows):
    column: str


class Model(BaseModel):
    """A model's name, beside settings that the model itself checks."""

    model_config = ConfigDict(frozen=True, extra="allow")
    name: str = "auto"

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data


class Prospectivity(Settings):
    deposits: Rows
    barren: Rows | None = None
    background: Literal["unlabelled", "barren"] = "unlabelled"
    model: Model = Model()
    block: Metres | None = None
    products: list[Literal["score", "report"]] = Field(["score", "report"], min_length=1)

    @model_validator(mode="after")
    def _has_negatives(self) -> Self:
        if self.background == "barren" and not self.barren:
            raise ValueError("asks for a barren background but has no 'barren'. Name the barren sites")
        return self


class Project(Settings):
    name: Text
    description: Text = ""
    output: str = "out"
    grid: GridSettings | None = None
    regions: Regions | None = None
    sources: dict[Name, Source] = {}
    prospectivity: dict[Name, Prospectivity] = {}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.prospectivity and not self.sources:
            raise ValueError("has a job but no evidence. Add 'sources'")
        if self.sources and not self.grid:
            raise ValueError("has sources but no 'grid'. Add one, with 'crs', 'cell' and 'area'")
        for names in (self.sources, self.prospectivity):
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError("has names that differ only in letter case. Rename one")
        return self


def load_project(file: Path) -> Project:
    try:
        document = YAML(typ="safe", pure=True).load(file.read_bytes())
    except OSError as error:
        raise InputError(file, f"cannot be opened ({error.strerror})", "Name a project file.") from error
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(
            f"{file}, line {mark.line + 1}" if mark else file,
            f"is not valid YAML ({problem})",
            "Indent with spaces, quote text that holds ':' or '\\' in single quotes, and save as UTF-8.",
        ) from error
    try:
        return Project.model_validate(document)
    except ValidationError as error:
        raise InputError(file, *_explain(dict(error.errors()[0]))) from error


def _explain(fault: dict[str, Any]) -> tuple[str, str]:
    """Pydantic's account of a fault, as a cause and a remedy."""
    keys = [str(key) for key in fault["loc"] if key != "[key]"]
    if keys[:1] == ["sources"]:
        del keys[2:3]  # pydantic puts the source's kind here
    place = f"'{'.'.join(keys)}'" if keys else "the project"
    match fault["type"]:
        case "value_error":
            cause, _, remedy = str(fault["ctx"]["error"]).partition(". ")
            return f"{place} {cause}", remedy if remedy.endswith(("?", ".")) else f"{remedy}."
        case "missing":
            return f"{place} is missing", "Add it."
        case "union_tag_not_found":
            return f"{place} has no 'kind'", "Add one, such as 'kind: raster'."
        case "union_tag_invalid":
            kind, kinds = fault["ctx"]["tag"], re.findall(r"\w+", fault["ctx"]["expected_tags"])
            return f"{place} has an unknown kind '{kind}'", suggestion(kind, kinds)
        case "model_type" | "dict_type" | "model_attributes_type":
            return f"{place} is not a set of keys", "Write it as 'key: value' pairs."
    return f"{place} cannot be {fault['input']!r:.60}", f"{fault['msg'].replace('Input', 'It', 1)}."
